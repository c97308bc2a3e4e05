"""The steps that turn the runs' episodes into estimates, verdicts and tested claims."""

import pandas as pd

from lesion.pipeline.job import Context
from lesion.pipeline.specs import ClaimsSpec, StatisticsSpec
from lesion.results.csv_files import write_csv
from lesion.results.records import RunLevels, StudyAudit
from lesion.stats.caveats import caveats
from lesion.stats.claims import compare_published, judge_claims, unlearned
from lesion.stats.comparison import comparison_table
from lesion.stats.contents import profile_table, unit_table
from lesion.stats.evidence import Evidence
from lesion.stats.join import join_episodes, join_levels, join_tables
from lesion.stats.measurements import Measurements
from lesion.stats.rows import Caveat, StudyFacts, VerdictDetail
from lesion.stats.summary import horizons, summarise, summarise_by_cue
from lesion.stats.variable_verdicts import judge_variables, variable_table
from lesion.stats.verdicts import judge, reliance, reliance_table, verdict_table
from lesion.study.conditions import CONTROL
from lesion.tables import Groups, read_table, write_table


def statistics(job: Context) -> None:
    """Joins the runs' episodes, and computes estimates and verdicts."""
    spec = job.spec(StatisticsSpec)
    runs = {(name.split("/")[0], int(name.split("/")[1])): job.group(name) for name in spec.runs}
    notes = {run: RunLevels.load(files["levels"]) for run, files in runs.items()}
    facts = {agent: [notes[run] for run in runs if run[0] == agent] for agent in spec.variants}
    audits = StudyAudit.load(job.inputs["audit"] / "audit.json").variants
    levels = join_levels({run: note.levels for run, note in notes.items()})

    tells_success = []
    for variants in (one.variants for one in spec.environments.values()):
        own = [agent for agent, variant in spec.variants.items() if variant in variants]
        told = any(note.tells_success for agent in own for note in facts[agent])
        tells_success += own * (told or any(audits[v].random.success is not None for v in variants))
    episodes = {run: Groups(files["episodes"]) for run, files in runs.items()}
    join_episodes(job.outputs["episodes"], episodes, levels, tells_success)
    measures = join_tables({run: read_table(files["measures"]) for run, files in runs.items()})
    write_table(job.outputs["measures"], measures)

    joined = Groups(job.outputs["episodes"])
    data = Measurements(joined, measures, levels, spec.sources, spec.origins)
    agents = [
        Evidence(data, agent, audits[variant], facts[agent], spec.margin, agent in spec.aimless)
        for agent, variant in spec.variants.items()
    ]
    answers, edits = judge(agents), reliance(agents)
    warnings = list(caveats(agents, answers, edits))
    tables = _estimates(data, agents[0].audit.test_episodes, warnings)
    tables |= {"verdicts": verdict_table(answers), "reliance": reliance_table(edits)}
    held = judge_variables(agents, spec.sources, spec.variables)
    tables["variables"] = variable_table(data, held)
    tables["profile"] = profile_table(tables["analyses"], spec.sources, spec.margin)
    tables["units"] = unit_table({run: note.exhibits for run, note in notes.items()}, spec.sources)
    tables["comparison"] = comparison_table(agents, spec.comparison)
    for name, table in tables.items():
        write_csv(job.outputs[name], table)
    StudyFacts(
        agents=levels,
        sources=spec.sources,
        unlearned=unlearned(agents),
        caveats=warnings,
        details={
            name: [VerdictDetail(in_points=one.in_points, cause=one.cause) for one in own.values()]
            for name, own in (("verdicts", answers), ("reliance", edits), ("variables", held))
        },
        out_of_reach={agent: max(run.out_of_reach for run in own) for agent, own in facts.items()},
        cut={agent: max(run.cut for run in own) for agent, own in facts.items()},
        unrepeatable={
            run[0]: note.unrepeatable for run, note in notes.items() if note.unrepeatable
        },
        exhibits={f"{agent}/{seed}": note.exhibits for (agent, seed), note in notes.items()},
        environments=spec.environments,
        origins=spec.origins,
        compared=spec.compared,
    ).save(job.outputs["levels"])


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


def claims(job: Context) -> None:
    """Tests the study's claims, and sets the published figures beside ours."""
    spec, facts = job.spec(ClaimsSpec), StudyFacts.load(job.inputs["levels"])
    tables = Groups(job.inputs["episodes"]), read_table(job.inputs["measures"])
    data = Measurements(*tables, facts.agents, facts.sources, facts.origins)
    judged = judge_claims(data, spec.claims, spec.trained, spec.standing, facts.unlearned)
    write_csv(job.outputs["claims"], judged)
    write_csv(job.outputs["published"], compare_published(data, spec.published))
