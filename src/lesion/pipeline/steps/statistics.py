"""The steps that turn the runs' episodes into estimates, verdicts and tested claims."""

from contextlib import AbstractContextManager, nullcontext

import pandas as pd

from lesion.pipeline.job import Context
from lesion.pipeline.specs import ClaimsSpec, StatisticsSpec
from lesion.questions.analysis_tables import profile_table, unit_table
from lesion.questions.caveats import caveats, unlearned, warnings
from lesion.questions.comparison.table import comparison_table
from lesion.questions.evidence import Evidence
from lesion.questions.how_long import history
from lesion.questions.question import asked
from lesion.questions.tables import COLUMNS, as_table, judge
from lesion.results.csv_files import write_csv
from lesion.results.facts import Caveat, StudyFacts
from lesion.results.records import RunLevels, StudyAudit, TaskAudit
from lesion.results.witnesses import Witnesses
from lesion.stats.claims import judge_claims, judge_untrained
from lesion.stats.join import Run, join_episodes, join_levels, join_tables, joined
from lesion.stats.measurements import Measurements
from lesion.stats.over_training import over_training_tables
from lesion.stats.published import compare_published
from lesion.stats.summary import estimate_tables
from lesion.study.conditions import CONTROL
from lesion.tables import Groups, read_table, write_table


def statistics(job: Context) -> None:
    """Joins the runs' episodes, computes the estimates, and puts the questions to each agent."""
    spec = job.spec(StatisticsSpec)
    audits = StudyAudit.load(job.inputs["audit"] / "audit.json").variants
    runs = {_run_of(name): RunLevels.load(job.group(name)["levels"]) for name in spec.runs}
    witnesses: dict[str, dict[int, Witnesses]] = {}
    for name, folder in job.each("witnesses").items():
        agent, seed = _run_of(name)
        witnesses.setdefault(agent, {})[seed] = Witnesses.in_folder(folder)
    data = _join_runs(job, spec, runs, audits)
    agents = [
        Evidence(
            data,
            name,
            audits[variant],
            [facts for (agent, _), facts in runs.items() if agent == name],
            spec.margin,
            is_random=name in spec.random_agents,
            variables=spec.variables,
            witnesses=witnesses.get(name, {}),
        )
        for name, variant in spec.variants.items()
    ]
    data.histories = {agent.name: history(agent) for agent in agents if agent.stateful}
    questions = asked(spec.questions)
    findings = judge(questions, agents)
    found_caveats = list(caveats(agents, questions, findings))
    exhibits = {run: facts.exhibits for run, facts in runs.items()}

    tables = estimate_tables(data, agents[0].audit.test_episodes)
    _note_caveats(tables["estimates"], found_caveats)
    tables |= {name: as_table(name, findings[name]) for name in COLUMNS}
    tables["profile"] = profile_table(tables["analyses"], spec.experiments, spec.margin)
    tables["units"] = unit_table(exhibits, spec.experiments)
    tables["comparison"] = comparison_table(agents, spec.comparison)
    followed = {_run_of(name): folder for name, folder in job.each("over_training").items()}
    scoring = _telling_success(spec, runs, audits), _random_returns(spec, audits)
    tables |= over_training_tables(followed, spec.experiments, *scoring)
    comparison_reasons = tables["comparison"].pop("reason").tolist()
    for name, table in tables.items():
        write_csv(job.outputs[name], table)
    StudyFacts(
        agents=data.levels,
        experiments=spec.experiments,
        questions=spec.questions,
        findings=findings,
        unlearned=unlearned(agents),
        caveats=found_caveats,
        warnings=warnings(found_caveats, findings["verdicts"], name_agents=len(agents) > 1),
        out_of_reach={a.name: max(run.out_of_reach for run in a.runs) for a in agents},
        cut={a.name: max(run.cut for run in a.runs) for a in agents},
        unrepeatable={
            agent: cause
            for (agent, _), run in runs.items()
            if (cause := run.unrepeatable or run.unpaired)
        },
        paired_by_slot=any(run.paired_by_slot for run in runs.values()),
        exhibits={
            f"{agent}/{seed}": by_analysis for (agent, seed), by_analysis in exhibits.items()
        },
        witnesses=witnesses,
        histories=data.histories,
        environments=spec.environments,
        origins=spec.origins,
        random_returns=_random_returns(spec, audits),
        compared=spec.compared,
        comparison_reasons=comparison_reasons,
    ).save(job.outputs["levels"])


def claims(job: Context) -> None:
    """Tests the study's claims, and sets the published figures beside ours."""
    spec, facts = job.spec(ClaimsSpec), StudyFacts.load(job.inputs["levels"])
    episodes, measures = Groups(job.inputs["episodes"]), read_table(job.inputs["measures"])
    data = Measurements(
        episodes, measures, facts.agents, facts.experiments, facts.origins, facts.random_returns
    )
    data.histories = facts.histories
    judged = judge_claims(data, spec.claims, spec.trained, spec.standing, facts.unlearned)
    with _untrained(job, data, facts) as untrained:
        judged = judged.join(judge_untrained(data, untrained, spec.claims, spec.trained))
    write_csv(job.outputs["claims"], judged)
    write_csv(job.outputs["published"], compare_published(data, spec.published))


def _untrained(
    job: Context, data: Measurements, facts: StudyFacts
) -> AbstractContextManager[Measurements | None]:
    """Opens what was measured on the runs' untrained networks, if any has one."""
    folders = {_run_of(name): folder for name, folder in job.each("untrained").items()}
    played = {run: folder for run, folder in folders.items() if (folder / "levels.json").exists()}
    if not played:
        return nullcontext()
    tells_success = [agent for agent in data.levels if data.estimate(agent, CONTROL, "", "success")]
    return joined(played, facts.experiments, tells_success, facts.random_returns)


def _join_runs(
    job: Context, spec: StatisticsSpec, runs: dict[Run, RunLevels], audits: dict[str, TaskAudit]
) -> Measurements:
    """Writes the study's `episodes.parquet` and `measures.parquet`, and returns their contents."""
    files = {(agent, seed): job.group(f"{agent}/{seed}") for agent, seed in runs}
    levels = join_levels({run: facts.levels for run, facts in runs.items()})
    episodes = {run: Groups(files[run]["episodes"]) for run in runs}
    join_episodes(job.outputs["episodes"], episodes, levels, _telling_success(spec, runs, audits))
    measures = join_tables({run: read_table(files[run]["measures"]) for run in runs})
    write_table(job.outputs["measures"], measures)
    written = Groups(job.outputs["episodes"])
    random_returns = _random_returns(spec, audits)
    return Measurements(written, measures, levels, spec.experiments, spec.origins, random_returns)


def _telling_success(
    spec: StatisticsSpec, runs: dict[Run, RunLevels], audits: dict[str, TaskAudit]
) -> list[str]:
    """Returns the agents in whose environment any episode reported success."""
    tells_success = []
    for environment in spec.environments.values():
        agents = [
            name for name, variant in spec.variants.items() if variant in environment.variants
        ]
        in_tests = any(facts.tells_success for (agent, _), facts in runs.items() if agent in agents)
        in_audit = any(audits[v].random.success is not None for v in environment.variants)
        if in_tests or in_audit:
            tells_success += agents
    return tells_success


def _run_of(name: str) -> Run:
    """Returns the agent and the seed of a name such as `gru/0`."""
    agent, seed = name.split("/")
    return agent, int(seed)


def _random_returns(spec: StatisticsSpec, audits: dict[str, TaskAudit]) -> dict[str, float]:
    return {agent: audits[variant].random.return_ or 0 for agent, variant in spec.variants.items()}


def _note_caveats(estimates: pd.DataFrame, found: list[Caveat]) -> None:
    """Puts the caveats on an agent's score into the note of its control's rows."""
    estimates["note"] = estimates["note"].astype(object)
    for agent in estimates["agent"].unique():
        if texts := [caveat.text for caveat in found if caveat.agent == agent and caveat.on_score]:
            control = (estimates["agent"] == agent) & (estimates["condition"] == CONTROL)
            estimates.loc[control, "note"] = " ".join(texts)
