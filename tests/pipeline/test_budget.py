"""`--minutes`: what is given up first, and that the report says so."""

from pathlib import Path

import numpy as np
import pytest
from builders import pdf_text, run_steps, task

from lesion.errors import LesionError
from lesion.pipeline.scaffold.budget import Pace, Sizes, Work
from lesion.pipeline.scaffold.examine import splits_for, yaml_text
from lesion.questions.battery import standard_battery

PACE = Pace(1e-4, 1e-3, 0, 128, np.array([1000]))  # a second an episode
BATTERY = {
    default.name: default.entry
    for default in standard_battery(task("CartPole-v1"))
    if default.name not in ("probes", "layers") and not default.if_named
}
WORK = Work(PACE, PACE, BATTERY, 1, False, Sizes(64, 20_000))


def fit(minutes, episodes=None):
    return WORK.within(60 * minutes, 2, episodes, minutes)


def test_less_time_never_asks_more():
    fits = [fit(minutes) for minutes in (600, 60, 15, 10, 7, 5, 4, 3, 2.4)]
    assert [one.episodes for one in fits] == sorted((one.episodes for one in fits), reverse=True)
    assert not fits[0].sections
    kept = [set(one.sections["conditions"]) for one in fits if one.sections]
    assert kept == sorted(kept, key=len, reverse=True)
    assert {"donor", "swap"} in kept
    witnesses = [one.sections.get("witnesses") for one in fits]
    assert {"kinds": ["window"], "effort": 40} in witnesses and witnesses[-1] == {"kinds": []}
    assert {"profile": {"do": "profile"}} in [one.sections.get("analyses") for one in fits]
    assert fit(30, episodes=100).episodes == 100
    with pytest.raises(LesionError, match="need about 3 minutes"):
        fit(1)


@pytest.mark.slow
def test_page_one_says_what_was_left_out(here):
    study = {"task": {"id": "hallway:Hallway"}, "agents": {"it": {"adapter": "handmade:uses_hint"}}}
    folder = run_steps(yaml_text({**study, "splits": splits_for(20), **fit(10).sections}), "pdf")
    assert "units" not in Path(folder, "analyses.csv").read_text()
    first = pdf_text()[:2500]
    assert "To fit into 10 minutes, these were left out" in first
    assert "a state machine" in first
