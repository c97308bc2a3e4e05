"""`lesion check`"""

from collections import Counter, defaultdict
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
    """Validates one file or the configured studies under every preset, and prints one's work.
    `memory` is the GB that a job may take; by default this machine's."""
    project = Project({}) if path is None or CONFIG.exists() else None
    preset = preset or (project.preset if project else "quick")
    files = [StudyFile(one) for one in ([path] if path else project.paths if project else [])]
    checked = [check_study(file, preset) for file in files]
    for file in files:
        for other in (name for name in file.presets if name != preset):
            check_study(file, other)
    limit = memory * GB if memory else machine_memory()
    needs = [check_memory(one, _trained(one), limit) for one in checked]
    sites = list(map(_sites, files, checked))
    console = Console(markup=False, highlight=False, emoji=False)
    for study, own, need in zip(checked, sites, needs, strict=True):
        _show(study, own, need, console)


def _trained(checked: CheckedStudy) -> list[str]:
    return [name for name, one in checked.subjects.items() if one.subject.agent.trained]


def _sites(file: StudyFile, checked: CheckedStudy) -> dict[str, list[str]]:
    """Each list of sites, with the agents that have it. Finding them loads every agent."""
    found = defaultdict(list)
    with file.locating(checked.preset):
        for name, subject in checked.subjects.items():
            shapes = subject.find_sites().items()
            listed = (f"{site}[{'×'.join(map(str, shape))}]" for site, shape in shapes)
            found[", ".join(listed) or "none"].append(name)
    return found


def _show(
    checked: CheckedStudy, sites: dict[str, list[str]], needs: dict[str, Need], console: Console
) -> None:
    console.print(f"{checked.name} is valid. Its work at preset {checked.preset}:")
    table = Table(Column("agent", no_wrap=True), *_COLUMNS, box=None, padding=(0, 1, 0, 0))
    for name, subject in checked.subjects.items():
        asked = checked.conditions_of(name)
        barred = [one for one in asked if one.obstacle(subject)]
        levels = 1 + sum(len(one.levels) for one in asked if not one.obstacle(subject))
        runs = len(subject.runs)
        steps = runs * subject.subject.training.steps * subject.subject.agent.trained
        episodes = runs * levels * len(range(*checked.study.splits.test))
        counts = runs, len(subject.pilots), steps, levels, episodes, len(barred)
        size = f"{needs[name].size / GB:.1f}" if name in needs else ""
        table.add_row(name, *(f"{count:,}" for count in counts), size)
    console.print(table)
    if lengths := sorted({need.length for need in needs.values()}):
        span = " to ".join(dict.fromkeys(f"{one:,}" for one in (lengths[0], lengths[-1])))
        text = f"GB is a training job's memory, for episodes of {span} steps, as in random play."
        console.print(text, soft_wrap=True)
    for name, subject in checked.subjects.items():
        if (added := len(subject.pilots) - len(points(subject.subject.agent.tune))) > 0:
            text = f"{name} also tries {counted(added, 'other learning rate')}"
            console.print(f"{text}, so that all get the same tuning effort.", soft_wrap=True)
    for listed, agents in sites.items():
        console.print(f"Sites of {', '.join(agents)}:")
        console.print(Padding.indent(listed, 2))
    for warning in dict.fromkeys(checked.warnings.values()):
        console.print(f"warning: {warning}", soft_wrap=True)
    graph = Graph()
    jobs = StudyJobs(graph, checked)
    retraining = Retraining(graph, checked.preset)
    for job in (job for job in jobs.training.values() if not graph.is_current(job)):
        if cause := retraining.cause(job):
            console.print(f"will retrain {job.name}: {cause}", soft_wrap=True)
    stale = Counter(job.rule for job in graph.jobs.values() if not graph.is_current(job))
    to_run = ", ".join(f"{count} {rule}" for rule, count in stale.items()) or "none"
    console.print(f"{len(graph.jobs)} jobs; to run: {to_run}.\n", soft_wrap=True)
