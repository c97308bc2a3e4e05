"""Assembles the report and typesets it."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typst

from lesion.report import blocks, tables
from lesion.report.answer import answer
from lesion.report.appendix import appendix, study_appendix
from lesion.report.blocks import Block
from lesion.report.chapter import Chapter

TEMPLATE = Path(__file__).parent / "templates" / "report.typ"
_SMOKE = (
    "This is the smoke preset. It only checks that every step runs: the agents are barely "
    "trained, and its numbers mean nothing."
)


class Report:
    def __init__(self, chapters: list[Chapter], preset: str, rules: dict[str, list[str]]) -> None:
        self._chapters, self._preset = chapters, preset
        self._summaries = {
            chapter.name: list(_summary(chapter, len(chapters))) for chapter in chapters
        }
        self._bodies = {
            chapter.name: list(chapter.content(chapter is chapters[0])) for chapter in chapters
        }
        self._settings = {chapter.name: list(study_appendix(chapter)) for chapter in chapters}
        self._appendix = list(appendix(chapters, rules))

    def tables(self, study: str) -> list[Block]:
        own = [*self._summaries[study], *self._bodies[study], *self._settings[study]]
        return [block for block in own if block["kind"] == "table"]

    def typeset(self, root: Path, fonts: list[Path]) -> bytes:
        """`root` holds `figures/`. Bundled fonts and no timestamp give the same bytes anywhere."""
        content = [blocks.notice(_SMOKE)] if self._preset == "smoke" else []
        for part in (self._summaries, self._bodies, {"": self._appendix}, self._settings):
            content += [block for own in part.values() for block in own]
        single = len(self._chapters) == 1
        document = {
            "title": self._chapters[0].title
            if single
            else "What do these agents remember and use?",
            "subtitle": f"A lesion report · preset {self._preset}",
            "blocks": content,
        }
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
    text = answer(chapter.results, chapter.registration.after_results)
    yield blocks.answer(lead, f"{text} {chapter.study.scale}".strip())
    if studies == 1:
        yield tables.overview(chapter.results)
