"""Assembles the report from its summary, chapters and appendix, and typesets it."""

import json
import re
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import typst

from lesion.report import blocks, findings, tables, tuning
from lesion.report.answer import answer
from lesion.report.blocks import Block
from lesion.report.chapter import Chapter
from lesion.report.wording import settings_text

TEMPLATE = Path(__file__).parent / "templates" / "report.typ"
_SMOKE = (
    "This is the smoke preset. It only checks that every step runs: the agents are barely "
    "trained, and its numbers mean nothing."
)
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


class Report:
    """The blocks of all chapters. `rules` gives each rule those that it reads from."""

    def __init__(self, chapters: list[Chapter], preset: str, rules: dict[str, list[str]]) -> None:
        self._chapters, self._preset = chapters, preset
        self._summaries = {one.name: list(_summary(one, len(chapters))) for one in chapters}
        self._findings = _findings(chapters)
        first = None if self._findings else chapters[0]
        self._bodies = {one.name: list(one.content(one is first)) for one in chapters}
        self._settings = {chapter.name: list(_study_appendix(chapter)) for chapter in chapters}
        self._appendix = list(_appendix(chapters, rules))

    def tables(self, study: str) -> list[Block]:
        parts = self._summaries, self._findings, self._bodies, self._settings
        own = [block for part in parts for block in part.get(study, [])]
        return [block for block in own if block["kind"] == "table"]

    def typeset(self, root: Path, fonts: list[Path]) -> bytes:
        """`root` holds `figures/`. Bundled fonts and no timestamp give the same bytes anywhere."""
        content = [blocks.notice(_SMOKE)] if self._preset == "smoke" else []
        body = self._summaries, self._findings, self._bodies
        for part in (*body, {"": self._appendix}, self._settings):
            content += [block for own in part.values() for block in own]
        single = len(self._chapters) == 1
        title = self._chapters[0].title if single else "What do these agents remember and use?"
        subtitle = f"A lesion report · preset {self._preset}"
        document = {"title": title, "subtitle": subtitle, "blocks": content}
        if lacking := _undisplayable(json.dumps(document, ensure_ascii=False), fonts):
            print(
                f"warning: no font has {' '.join(lacking[:12])}, so the report shows boxes there. "
                "Put one that does in a folder, and add `fonts: FOLDER` to config/config.yaml.",
                file=sys.stderr,
            )
        return _compile(TEMPLATE.read_bytes(), document, fonts, root=str(root))


def _compile(source: bytes, document: Any, fonts: list[Path], **options: Any) -> Any:
    return typst.compile(  # type: ignore[misc]
        source,
        sys_inputs={"document": json.dumps(document)},
        font_paths=sorted({str(font.parent) for font in fonts}),
        ignore_system_fonts=True,
        timestamp=0,
        **options,
    )


def _undisplayable(text: str, fonts: list[Path]) -> list[str]:
    """Typst draws a box in silence, but says which characters it lacks if asked for PDF/A."""
    characters = sorted(c for c in set(text) if c.isprintable() and not c.isascii())
    try:
        source = b"#json(bytes(sys.inputs.document))"
        _compile(source, " ".join(characters), fonts, pdf_standards="a-2b")
    except typst.TypstError as error:
        named = "".join(re.findall('the text `"(.*?)"`', error.diagnostic))
        return [character for character in characters if character in named]
    return []


def _summary(chapter: Chapter, studies: int) -> Iterator[Block]:
    lead = f"{chapter.name}: {chapter.title}" if studies > 1 else "Answer"
    replicated = findings.summary(chapter.study, chapter.results)
    text = answer(chapter.results, chapter.registration.after_results, replicated)
    yield blocks.answer(lead, f"{text} {chapter.study.scale}".strip())
    if studies == len(chapter.results.by_environment) == 1:
        yield tables.overview(chapter.results)


def _findings(chapters: list[Chapter]) -> dict[str, list[Block]]:
    """A table for each source, under the first of the studies that test it."""
    sources: dict[str, list[Chapter]] = {}
    for chapter in (one for one in chapters if one.study.findings):
        sources.setdefault(chapter.study.source or chapter.name, []).append(chapter)
    found: dict[str, list[Block]] = {}
    for own in sources.values():
        studies = [(one.name, one.study, one.results) for one in own]
        heading = [] if found else [blocks.heading("What replicates", new_page=True)]
        found[own[0].name] = [*heading, findings.source_table(own[0].study.source, studies)]
    return found


def _appendix(chapters: list[Chapter], rules: dict[str, list[str]]) -> Iterator[Block]:
    yield blocks.heading("Appendix", new_page=True)
    yield blocks.heading("Method", 2)
    yield blocks.paragraph(_INTERVENTIONS, "Interventions.")
    yield blocks.paragraph(_INTERVALS, "Intervals.")
    yield blocks.graph(
        rules, "The workflow's rules. Nothing leads from a test result to selection."
    )
    yield blocks.paragraph(_versions(chapters), "Versions.")


def _study_appendix(chapter: Chapter) -> Iterator[Block]:
    study = chapter.study
    yield blocks.heading(f"Settings of {chapter.name}", 2)
    rows = [[f"{name} seeds", f"[{start:,}, {stop:,})"] for name, (start, stop) in study.splits]
    sections = study.model_dump(mode="json", include={"task", "evaluation", "variants"})
    if any(one.agent.trained for one in study.subjects().values()):
        training = study.training.model_dump(exclude_unset=bool(study.training.recipe))
        sections |= {"runs": study.seeds, "training": training}
    for name, settings in sections.items():
        if isinstance(settings, dict):
            settings = {key: value for key, value in settings.items() if value not in ([], {}, "")}
        rows += [[name, settings_text(settings)]] if settings else []
    for name, entry in study.agents.items():
        rows.append([f"agent {name}", settings_text(entry.model_dump(exclude_unset=True))])
    caption = f"Splits and settings of {chapter.name}."
    yield blocks.table("settings", caption, ["setting", "value"], rows, (1,))
    yield from tuning.tables(chapter.results)
    yield tables.runs(chapter.results)
    rows = []
    for agent, runs in chapter.results.locks.items():
        for seed, lock in runs.items():
            digest = lock.selected.sha256 if lock.selected else "no file"
            rows.append([agent, seed, f"{lock.parameters:,}" if lock.rule else "", digest])
    header = ["agent", "run", "parameters", "SHA-256"]
    yield blocks.table("checkpoints", f"The selected checkpoints of {chapter.name}.", header, rows)


def _versions(chapters: list[Chapter]) -> str:
    found = {"typst": {metadata.version("typst")}}
    for chapter in chapters:
        for library, versions in chapter.results.versions.items():
            found.setdefault(library, set()).update(versions)
    return ", ".join(f"{name} {' and '.join(sorted(found[name]))}" for name in sorted(found)) + "."
