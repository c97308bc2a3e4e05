"""The appendix: method, settings, hashes, versions and the rule graph."""

from collections.abc import Iterator
from importlib import metadata

from lesion.report import blocks, tables
from lesion.report.blocks import Block
from lesion.report.chapter import Chapter
from lesion.report.wording import settings_text

_INTERVENTIONS = (
    "An intervention edits one site of the agent in a fork of a test episode, which has the same "
    "weights, seed and earlier actions as its untouched control. A twin is the same episode with "
    "another cue. A donor plays its own episode, and is aligned by step, by percentage of its "
    "length or by its first decision. smin is the success rate of a run's worst cue."
)
_INTERVALS = (
    "The training run is the unit, and every interval is at 95% over both runs and episodes. "
    "Each half-width is √(t² + w²): t comes from Student's interval over the runs' means, and w "
    "from Wilson's interval over episodes (Tango's for a paired change, Student's for a mean). "
    "For rates it is widened to hold Student's interval on the runs' logits. Agents are paired "
    "by seed, and a change of a rate is in percentage points. A claim's p is that of the widest "
    "such interval that clears its threshold."
)


def appendix(chapters: list[Chapter], rules: dict[str, list[str]]) -> Iterator[Block]:
    yield blocks.heading("Appendix", new_page=True)
    yield blocks.heading("Method", 2)
    yield blocks.paragraph(_INTERVENTIONS, "Interventions.")
    yield blocks.paragraph(_INTERVALS, "Intervals.")
    yield blocks.graph(
        rules, "The workflow's rules. Nothing leads from a test result to selection."
    )
    yield blocks.paragraph(_versions(chapters), "Versions.")


def study_appendix(chapter: Chapter) -> Iterator[Block]:
    study = chapter.study
    yield blocks.heading(f"Settings of {chapter.name}", 2)
    rows = [[f"{name} seeds", f"[{start:,}, {stop:,})"] for name, (start, stop) in study.splits]
    sections = study.model_dump(mode="json", include={"task", "evaluation", "variants"})
    if any(agent.trained for agent in study.agents.values()):
        sections |= {"runs": study.seeds, "training": study.training.model_dump()}
    for name, settings in sections.items():
        if isinstance(settings, dict):
            settings = {key: value for key, value in settings.items() if value not in ([], {})}
        rows += [[name, settings_text(settings)]] if settings else []
    for name, agent in study.agents.items():
        rows.append([f"agent {name}", settings_text(agent.model_dump(exclude_unset=True))])
    caption = f"Splits and settings of {chapter.name}."
    yield blocks.table("settings", caption, ["setting", "value"], rows, (1,))
    yield tables.runs(chapter.results)
    rows = [
        [
            agent,
            seed,
            f"{lock.parameters:,}" if lock.rule else "",
            lock.selected.sha256 if lock.selected else "no file",
        ]
        for agent, runs in chapter.results.locks.items()
        for seed, lock in runs.items()
    ]
    header = ["agent", "run", "parameters", "SHA-256"]
    yield blocks.table("checkpoints", f"The selected checkpoints of {chapter.name}.", header, rows)


def _versions(chapters: list[Chapter]) -> str:
    found = {"typst": {metadata.version("typst")}}
    for chapter in chapters:
        for library, versions in chapter.results.versions.items():
            found.setdefault(library, set()).update(versions)
    return ", ".join(f"{name} {' and '.join(sorted(found[name]))}" for name in sorted(found)) + "."
