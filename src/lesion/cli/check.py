"""`lesion check` validates studies, and lists the work that they ask for."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table

from lesion.pipeline.checks.footprint import GB, Need, check_memory
from lesion.pipeline.checks.study import CheckedStudy, check_study
from lesion.pipeline.engine import Graph, Retraining
from lesion.pipeline.machine import machine_memory
from lesion.pipeline.plan import StudyJobs
from lesion.results.wording import counted
from lesion.study.config import CONFIG, Project
from lesion.study.file import StudyFile
from lesion.study.grid import points

_COLUMNS = ("runs", "pilots", "steps", "levels", "episodes", "n/a", "GB")


def check_studies(path: Path | None, preset: str | None, memory: float | None) -> None:
    """Validates one file, or else the configured studies, under every preset, and prints the work
    of one preset. `memory` is the GB that a job may take; by default this machine's."""
    if path and not CONFIG.exists():
        paths, preset = [path], preset or "quick"
    else:
        project = Project({})
        paths = [path] if path else project.paths
        preset = preset or project.preset
    files = [StudyFile(path) for path in paths]
    studies = [check_study(file, preset) for file in files]
    for file in files:
        for other_preset in file.presets:
            if other_preset != preset:
                check_study(file, other_preset)
    limit = memory * GB if memory else machine_memory()
    needs = [check_memory(checked, _trained_agents(checked), limit) for checked in studies]
    sites = [_agents_by_sites(checked) for checked in studies]

    console = Console(markup=False, highlight=False, emoji=False)
    for checked, study_needs, study_sites in zip(studies, needs, sites, strict=True):
        console.print(f"{checked.name} is valid. Its work at preset {checked.preset}:")
        console.print(_work_table(checked, study_needs))
        for note in _table_notes(checked, study_needs):
            console.print(note, soft_wrap=True)
        for listed, agents in study_sites.items():
            console.print(f"Sites of {', '.join(agents)}:")
            console.print(Padding.indent(listed, 2))
        for warning in dict.fromkeys(checked.warnings.values()):
            console.print(f"warning: {warning}", soft_wrap=True)
        for line in _jobs_to_run(checked):
            console.print(line, soft_wrap=True)


def _trained_agents(checked: CheckedStudy) -> list[str]:
    return [name for name, agent in checked.subjects.items() if agent.subject.agent.trained]


def _agents_by_sites(checked: CheckedStudy) -> dict[str, list[str]]:
    """Returns each list of sites as text, with the agents that have it. It loads every agent."""
    agents_by_text = defaultdict(list)
    with checked.file.locating(checked.preset):
        for name, agent in checked.subjects.items():
            shapes = agent.find_sites().items()
            nothing = (
                "those that its checkpoints will have" if agent.subject.agent.train else "none"
            )
            listed = (f"{site}[{'×'.join(map(str, shape))}]" for site, shape in shapes)
            agents_by_text[", ".join(listed) or nothing].append(name)
    return agents_by_text


def _work_table(checked: CheckedStudy, needs: dict[str, Need]) -> Table:
    """Returns a row for each agent, with how much it trains and plays, and the memory it needs."""
    table = Table(Column("agent", no_wrap=True), *_COLUMNS, box=None, padding=(0, 1, 0, 0))
    for name, agent in checked.subjects.items():
        asked = checked.conditions_of(name)
        possible = [condition for condition in asked if not condition.obstacle(agent)]
        levels = 1 + sum(len(condition.levels) for condition in possible)  # with the control
        runs = len(agent.runs)
        steps = runs * agent.subject.training.steps if agent.subject.agent.trained else 0
        episodes = runs * levels * len(range(*checked.study.splits.test))
        counts = runs, len(agent.pilots), steps, levels, episodes, len(asked) - len(possible)
        size = f"{needs[name].size / GB:.1f}" if name in needs else ""
        table.add_row(name, *(f"{count:,}" for count in counts), size)
    return table


def _table_notes(checked: CheckedStudy, needs: dict[str, Need]) -> Iterator[str]:
    """Yields the notes under the table: the episode length that the memory estimate assumes, and
    which agents get extra pilots."""
    if lengths := [need.length for need in needs.values()]:
        span = f"{min(lengths):,}"
        if max(lengths) > min(lengths):
            span += f" to {max(lengths):,}"
        yield f"GB is a training job's memory, for episodes of {span} steps, as in random play."
    for name, agent in checked.subjects.items():
        added = len(agent.pilots) - len(points(agent.subject.agent.tune))
        if added > 0:
            rates = counted(added, "other learning rate")
            yield f"{name} also tries {rates}, so that all get the same tuning effort."


def _jobs_to_run(checked: CheckedStudy) -> Iterator[str]:
    """Yields why any run will be trained again, and then how many jobs of each rule are stale."""
    graph = Graph()
    jobs = StudyJobs(graph, checked)
    retraining = Retraining(graph, checked.preset)
    for job in jobs.training.values():
        if not graph.is_current(job) and (cause := retraining.cause(job)):
            yield f"will retrain {job.name}: {cause}"
    stale = Counter(job.rule for job in graph.jobs.values() if not graph.is_current(job))
    to_run = ", ".join(f"{count} {rule}" for rule, count in stale.items()) or "none"
    yield f"{len(graph.jobs)} jobs; to run: {to_run}.\n"
