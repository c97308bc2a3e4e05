"""With no true effect, a verdict says yes in at most 5% of repeats."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from builders import grouped
from scipy.special import expit

from lesion.questions.evidence import Evidence
from lesion.questions.needs_memory import WIPED
from lesion.questions.question import asked
from lesion.questions.stores_cue import BEST_PROBE
from lesion.questions.suffices import NO_PAST
from lesion.questions.tables import as_table, judge
from lesion.questions.uses_cue import TWIN
from lesion.results.records import RunFacts, TaskAudit
from lesion.stats.measurements import Measurements

REPEATS = 100


def simulated(rng, runs, episodes, labelled, harm):
    """Each agent is a repeat. Runs differ; an edit helps some, hurts others, and re-rolls all."""
    parts, probes, levels = [], [], {}
    for agent in map(str, range(REPEATS)):
        skill, control = rng.normal(1, 1, (runs, 1)), None
        groups = {
            "cue": rng.choice(list("abc"), episodes),
            "cue_hidden": rng.random(episodes) < 0.3,
        }
        for name in ("control", WIPED, NO_PAST, TWIN):
            shift = rng.normal(0, 0.3 * (runs > 1), (runs, 1)) - harm * (name != "control")
            won = (rng.random((runs, episodes)) < expit(skill + shift)).ravel()
            outcome = {"success": np.where(labelled, won, np.nan), "return": 3.0 * won + 2}
            control = control or {f"control_{key}": value for key, value in outcome.items()}
            key = {"agent": agent, "condition": name, "level": "", "paired": True}
            key |= {column: np.tile(values, runs) for column, values in groups.items()}
            parts.append(
                pd.DataFrame({**key, "run": np.arange(runs).repeat(episodes), **outcome, **control})
            )
        key = {"agent": agent, "analysis": BEST_PROBE, "level": "", "cue": "", "spread": 0}
        for run, hits in enumerate(rng.binomial(episodes, expit(harm), runs)):
            score = {"metric": "two_way", "kind": "rate", "value": hits / episodes}
            probes.append({**key, **score, "run": run, "count": episodes})
        levels[agent] = []
    return Measurements(grouped(pd.concat(parts)), pa.Table.from_pylist(probes), levels, {})


def share_of_yes(runs, episodes, labelled, margin, harm=0):
    data = simulated(np.random.default_rng(0), runs, episodes, labelled, harm)
    audit = TaskAudit(
        variant="",
        cues=list("abc"),
        random={"return": 3},
        random_half_width=0,
        trivial={
            "success": {"value": 1 / 3, "half_width": 0},
            "return": {"value": 3, "half_width": 0},
        },
        leak={"method": None},
    )
    facts = [RunFacts(state_size=1, exact_twins=True)] * runs
    agents = [Evidence(data, name, audit, facts, margin, True) for name in data.levels]
    table = as_table("verdicts", judge(asked({}), agents)["verdicts"])
    return (
        table.query("agent != ''").groupby("question")["verdict"].agg(lambda v: v.eq("yes").mean())
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runs", "episodes", "labelled"), [(1, 50, True), (1, 50, False), (3, 200, True)]
)
def test_no_true_effect(runs, episodes, labelled):
    assert share_of_yes(runs, episodes, labelled, margin=0.1).max() <= 0.05


def test_a_large_one_is_found():
    assert share_of_yes(1, 200, True, margin=0.1, harm=5).min() > 0.9
