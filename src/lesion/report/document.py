"""Assembles the report from its scorecard, chapters and appendix, and typesets it."""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import asdict, replace
from importlib import metadata
from pathlib import Path
from typing import Any

import typst

from lesion.report import blocks, tables, tuning
from lesion.report.blocks import Block
from lesion.report.captions import caption
from lesion.report.chapter import Chapter
from lesion.report.scorecard import Card, cards, focus, shared_card
from lesion.results.wording import settings_text
from lesion.study.claims import Status

TEMPLATE = Path(__file__).parent / "templates" / "report.typ"
_PAGE_ONE_WORDS = 400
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
    "For rates it is widened to hold Student's interval on the runs' logits. A gap between the "
    "runs of two agents has Welch's interval, and a change of a rate is in percentage points. A "
    "claim's p is that of the widest such interval that clears its threshold."
)


class Report:
    """The blocks of all chapters. `rules` gives each rule those that it reads from."""

    def __init__(self, chapters: list[Chapter], preset: str, rules: dict[str, list[str]]) -> None:
        self._chapters = chapters
        single = len(chapters) == 1
        self._title = chapters[0].title if single else "What do these agents remember and use?"
        self._subtitle = f"A lesion report · preset {preset}"
        self._notices = [_SMOKE] * (preset == "smoke")
        self.cards = self._cards()
        """By study."""
        self._bodies = {
            one.name: list(
                one.body("Findings" if single else f"{one.name}: {one.title}", one is chapters[0])
            )
            for one in chapters
        }
        self._details = {one.name: [*one.appendix(), *_settings(one)] for one in chapters}
        self._appendix = list(_appendix(chapters, rules))

    def tables(self, study: str) -> list[Block]:
        """Its tables, and its part of page one as one."""
        rows = [[c.question, c.answer, c.number, c.caveat] for c in self.cards[study]]
        card = blocks.table("scorecard", "", ["question", "answer", "number", "caveat"], rows)
        own = [*self._bodies[study], *self._details[study]]
        return [card, *(block for block in own if block["kind"] == "table")]

    def typeset(self, root: Path, fonts: list[Path]) -> bytes:
        """`root` holds `figures/`. Bundled fonts and no timestamp give the same bytes anywhere."""
        content = list(self._page_one())
        shown = [block["path"] for block in content if "path" in block]
        for part in (self._bodies, {"": self._appendix}, self._details):
            content += [b for own in part.values() for b in own if b.get("path") not in shown]
        document = {"title": self._title, "subtitle": self._subtitle, "blocks": content}
        if lacking := _undisplayable(json.dumps(document, ensure_ascii=False), fonts):
            print(
                f"warning: no font has {' '.join(lacking[:12])}, so the report shows boxes there. "
                "Put one that does in a folder, and add `fonts: FOLDER` to config/config.yaml.",
                file=sys.stderr,
            )
        return _compile(TEMPLATE.read_bytes(), document, fonts, root=str(root))

    def _cards(self) -> dict[str, list[Card]]:
        first, *others = self._chapters
        if not others:
            return {first.name: cards(first.study, first.results)}
        for brief in (False, True):
            found = {c.name: shared_card(c.name, c.study, c.results, brief) for c in self._chapters}
            if brief and self._notices:  # that the numbers mean nothing outweighs any caveat
                found = {name: replace(card, caveat="") for name, card in found.items()}
            shown, footer = list(found.values()), f"{self._subtitle} 1"
            around = [self._title, self._subtitle, *self._notices, self._notes(shown), footer]
            if sum(map(Card.words, shown)) + len(" ".join(around).split()) <= _PAGE_ONE_WORDS:
                break
        return {name: [card] for name, card in found.items()}

    def _page_one(self) -> Iterator[Block]:
        shown = [card for own in self.cards.values() for card in own]
        yield from map(blocks.notice, self._notices)
        yield blocks.scorecard([asdict(card) for card in shown])
        if len(self._chapters) == 1:
            yield from _picture(self._chapters[0])
        yield blocks.footnote(self._notes(shown))

    def _notes(self, shown: list[Card]) -> str:
        bars = [bar for card in shown for bar in card.bars]
        runs = sorted({len(own) for c in self._chapters for own in c.results.locks.values()} - {1})
        span = " to ".join(dict.fromkeys(map(str, runs[:1] + runs[-1:])))
        over = f", over {span} runs" * bool(runs)
        notes = [f"Brackets{' and black lines' * bool(bars)} are 95% intervals{over}."]
        if any(bar.trivial is not None for bar in bars):
            notes.append("Red marks the best trivial policy.")
        notes += ["† One run: it covers test episodes only."] * ("†" in str(shown))
        if any(f"({Status.NEW})" in card.answer for card in shown):
            notes.append("Exploratory: not registered before its test.")
        return " ".join(notes)


def _picture(chapter: Chapter) -> Iterator[Block]:
    """For page one: a comparison's aggregates, or the profile of the agent that it describes."""
    results = chapter.results
    agents = [] if results.facts.compared else [focus(chapter.study, results)]
    for figure in chapter.figures:
        if figure.kind == "aggregates" or (figure.kind == "profile" and figure.agents == agents):
            yield blocks.picture(chapter.path(figure), caption(figure, results))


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


def _appendix(chapters: list[Chapter], rules: dict[str, list[str]]) -> Iterator[Block]:
    yield blocks.heading("Appendix", new_page=True)
    yield blocks.heading("Method", 2)
    yield blocks.paragraph(_INTERVENTIONS, "Interventions.")
    yield blocks.paragraph(_INTERVALS, "Intervals.")
    yield blocks.graph(
        rules, "The workflow's rules. Nothing leads from a test result to selection."
    )
    yield blocks.paragraph(_versions(chapters), "Versions.")


def _settings(chapter: Chapter) -> Iterator[Block]:
    study = chapter.study
    rows = [[f"{name} seeds", f"[{start:,}, {stop:,})"] for name, (start, stop) in study.splits]
    sections: dict[str, object] = {"task": study.task.model_dump(mode="json", exclude_none=True)}
    sections |= study.model_dump(mode="json", include={"evaluation", "variants"})
    if any(one.agent.trained for one in study.subjects().values()):
        training = study.training.shown()
        sections |= {"runs": study.seeds, "training": training}
    for name, settings in sections.items():
        if isinstance(settings, dict):
            settings = {key: value for key, value in settings.items() if value not in ([], {}, "")}
        rows += [[name, settings_text(settings)]] if settings else []
    for name, entry in study.agents.items():
        rows.append([f"agent {name}", settings_text(entry.model_dump(exclude_unset=True))])
    title = f"Splits and settings of {chapter.name}."
    yield blocks.table("settings", title, ["setting", "value"], rows, (1,))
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
