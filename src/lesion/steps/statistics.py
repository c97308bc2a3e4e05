"""Joins the runs' episodes, and computes estimates and verdicts."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from lesion.experiments.facts import RunFacts
from lesion.provenance.files import read_json, write_json
from lesion.provenance.tables import Groups, read_table, write_table
from lesion.stats.caveats import Caveat, caveats
from lesion.stats.claims import unlearned
from lesion.stats.examined import Examined
from lesion.stats.gathering import Run, join_episodes, join_levels, join_tables
from lesion.stats.horizon import horizons
from lesion.stats.measurements import Measurements
from lesion.stats.sheets import write_csv
from lesion.stats.summary import summarise, summarise_by_cue
from lesion.stats.verdicts import judge, reliance, reliance_table, verdict_table
from lesion.steps.context import Context
from lesion.study.conditions import CONTROL


def run(job: Context) -> None:
    runs = {(n.split("/")[0], int(n.split("/")[1])): job.group(n) for n in job.settings["runs"]}
    notes = {run: read_json(files["levels"]) for run, files in runs.items()}
    by_variant = read_json(job.inputs["audit"] / "audit.json")["variants"]
    audits = {agent: by_variant[variant] for agent, variant in job.settings["variants"].items()}
    levels = join_levels({run: note["levels"] for run, note in notes.items()})

    tells_success = any(note["tells_success"] for note in notes.values()) or any(
        audit["random"]["success"] is not None for audit in audits.values()
    )
    episodes = {run: Groups(files["episodes"]) for run, files in runs.items()}
    join_episodes(job.outputs["episodes"], episodes, levels, tells_success)
    measures = join_tables({run: read_table(files["measures"]) for run, files in runs.items()})
    write_table(job.outputs["measures"], measures)

    data = Measurements(Groups(job.outputs["episodes"]), measures, levels)
    agents = [
        Examined(
            data,
            agent,
            audit,
            [RunFacts.read(note) for run, note in notes.items() if run[0] == agent],
            job.settings["margin"],
            agent in job.settings["aimless"],
        )
        for agent, audit in audits.items()
    ]
    answers, edits = judge(agents), reliance(agents)
    warnings = list(caveats(agents, answers, edits))
    tables = {
        **_estimates(data, next(iter(audits.values()))["test_episodes"], warnings),
        "verdicts": verdict_table(answers),
        "reliance": reliance_table(edits),
    }
    for name, table in tables.items():
        write_csv(job.outputs[name], table)
    facts = {"unlearned": unlearned(agents), "caveats": list(map(asdict, warnings))}
    write_json(job.outputs["levels"], {"agents": levels, **facts, **_facts(notes)})


def _estimates(
    data: Measurements, test_size: int, warnings: list[Caveat]
) -> dict[str, pd.DataFrame]:
    estimates, condition_runs = summarise(data, "condition", test_size, horizons(data))
    estimates["note"] = estimates["note"].astype(object)
    for agent in data.levels:
        if texts := [one.text for one in warnings if one.agent == agent and one.on_score]:
            control = (estimates["agent"] == agent) & (estimates["condition"] == CONTROL)
            estimates.loc[control, "note"] = " ".join(texts)
    analyses, analysis_runs = summarise(data, "analysis", test_size)
    by_cue, cue_runs = summarise_by_cue(data)
    per_run = pd.DataFrame([*condition_runs, *analysis_runs, *cue_runs])
    return {"estimates": estimates, "analyses": analyses, "by_cue": by_cue, "per_run": per_run}


def _facts(notes: dict[Run, dict[str, Any]]) -> dict[str, Any]:
    """What the report needs besides the tables; of a share, each agent's largest."""
    facts: dict[str, Any] = {"out_of_reach": {}, "cut": {}}
    for (agent, _), note in notes.items():
        for name, shares in facts.items():
            shares[agent] = max(shares.get(agent, 0), note[name])
    return {
        **facts,
        "unrepeatable": {a: n["unrepeatable"] for (a, _), n in notes.items() if n["unrepeatable"]},
        "exhibits": {f"{agent}/{run}": note["exhibits"] for (agent, run), note in notes.items()},
    }
