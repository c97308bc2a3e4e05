"""`lesion check`"""

from collections import Counter, defaultdict
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.table import Table

from lesion.pipeline.checks.study import CheckedStudy, check_study
from lesion.pipeline.graph import Graph
from lesion.pipeline.plan import StudyJobs
from lesion.pipeline.retraining import Retraining
from lesion.study.config import CONFIG, Project
from lesion.study.file import StudyFile


def check_studies(path: Path | None, preset: str | None) -> None:
    """Validates one file or the configured studies under every preset, and prints one's work."""
    project = Project({}) if path is None or CONFIG.exists() else None
    preset = preset or (project.preset if project else "quick")
    files = [StudyFile(one) for one in ([path] if path else project.paths if project else [])]
    checked = [check_study(file, preset) for file in files]
    for file in files:
        for other in (name for name in file.presets if name != preset):
            check_study(file, other)
    sites = list(map(_sites, files, checked))
    console = Console(markup=False, highlight=False, emoji=False)
    for study, own in zip(checked, sites, strict=True):
        _show(study, own, console)


def _sites(file: StudyFile, checked: CheckedStudy) -> dict[str, list[str]]:
    """Each list of sites, with the agents that have it. Finding them loads every agent."""
    found = defaultdict(list)
    with file.locating(checked.preset):
        for name, subject in checked.subjects.items():
            shapes = subject.find_sites().items()
            listed = (f"{site}[{'×'.join(map(str, shape))}]" for site, shape in shapes)
            found[", ".join(listed) or "none"].append(name)
    return found


def _show(checked: CheckedStudy, sites: dict[str, list[str]], console: Console) -> None:
    console.print(f"{checked.name} is valid. Its work at preset {checked.preset}:")
    table = Table("agent", "runs", "training steps", "levels", "test episodes", "n/a", box=None)
    for name, subject in checked.subjects.items():
        asked = checked.conditions_of(name)
        barred = [one for one in asked if one.obstacle(subject)]
        levels = 1 + sum(len(one.levels) for one in asked if not one.obstacle(subject))
        runs = len(subject.runs)
        steps = runs * subject.subject.training.steps * subject.subject.agent.trained
        episodes = runs * levels * len(range(*checked.study.splits.test))
        table.add_row(name, *(f"{n:,}" for n in (runs, steps, levels, episodes, len(barred))))
    console.print(table)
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
