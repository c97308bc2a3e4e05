"""Joins the runs' episodes, and computes estimates and verdicts."""

import pandas as pd

from lesion.provenance.files import read_json, write_json
from lesion.provenance.tables import read_table, write_table
from lesion.stats.gathering import join_levels, join_tables, with_failures, with_swept_columns
from lesion.stats.measurements import Measurements
from lesion.stats.summary import summarise, summarise_by_cue, write_csv
from lesion.stats.verdicts import judge
from lesion.steps.context import Context


def run(job: Context) -> None:
    runs = {(n.split("/")[0], int(n.split("/")[1])): job.group(n) for n in job.settings["runs"]}
    notes = {run: read_json(files["levels"]) for run, files in runs.items()}
    levels = join_levels({run: note["levels"] for run, note in notes.items()})
    episodes, measures = (
        join_tables({run: read_table(files[name]) for run, files in runs.items()})
        for name in ("episodes", "measures")
    )
    by_variant = read_json(job.inputs["audit"] / "audit.json")["variants"]
    by_chance = any(audit["random"]["success"] is not None for audit in by_variant.values())
    episodes = with_swept_columns(with_failures(episodes, by_chance), levels)
    write_table(job.outputs["episodes"], episodes)
    write_table(job.outputs["measures"], measures)
    unseen = {
        agent: max(n["out_of_reach"] for (a, _), n in notes.items() if a == agent)
        for agent in levels
    }
    exhibits = {f"{agent}/{run}": note["exhibits"] for (agent, run), note in notes.items()}
    write_json(
        job.outputs["levels"], {"agents": levels, "out_of_reach": unseen, "exhibits": exhibits}
    )

    data = Measurements(episodes, measures, levels)
    audits = {agent: by_variant[variant] for agent, variant in job.settings["variants"].items()}
    test_size = next(iter(audits.values()))["test_episodes"]
    estimates, condition_runs = summarise(data, "condition", test_size)
    analyses, analysis_runs = summarise(data, "analysis", test_size)
    stateful = {agent: note["state_size"] > 0 for (agent, _), note in notes.items()}
    write_csv(job.outputs["estimates"], estimates)
    write_csv(job.outputs["analyses"], analyses)
    by_cue, cue_runs = summarise_by_cue(data)
    write_csv(job.outputs["by_cue"], by_cue)
    write_csv(job.outputs["per_run"], pd.DataFrame([*condition_runs, *analysis_runs, *cue_runs]))
    write_csv(job.outputs["verdicts"], judge(data, audits, stateful, job.settings["margin"]))
