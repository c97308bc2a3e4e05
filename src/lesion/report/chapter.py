"""A study's chapter of the report."""

from collections.abc import Iterator
from dataclasses import dataclass

from lesion.report import blocks, tables
from lesion.report.blocks import Block
from lesion.report.captions import caption, replay_caption
from lesion.report.limits import limits
from lesion.report.methods import protocol
from lesion.report.results import FigureIndex, ReplayIndex, Results
from lesion.report.wording import from_backticks, names
from lesion.study.claims import Standing
from lesion.study.model import Study


@dataclass(frozen=True)
class Chapter:
    name: str
    study: Study
    results: Results
    registration: Standing

    @property
    def title(self) -> str:
        return self.study.title or f"What do the agents of {self.name} use?"

    def content(self, new_page: bool) -> Iterator[Block]:
        study, results = self.study, self.results
        yield blocks.heading(f"{self.name}: {self.title}", new_page=new_page)
        yield blocks.paragraph(f"{study.description} {protocol(study, results)}".strip())
        yield from self._pictures("task")
        yield blocks.heading("Runs", 2)
        yield from self._pictures("learning")
        yield tables.scores(results)
        yield blocks.heading("Experiments", 2)
        yield from tables.conditions(results)
        yield from map(blocks.paragraph, self._notes())
        yield from self._pictures(None)
        yield from tables.analyses(results)
        if shown := ReplayIndex.load(results.files["replay"] / "replay.json").shown:
            yield blocks.picture(
                f"/replays/{self.name}/still.pdf", replay_caption(self.name, shown)
            )
        yield blocks.heading("Verdicts and claims" if study.claims else "Verdicts", 2)
        yield tables.verdicts(results, study)
        yield from tables.reliance(results, study)
        yield from map(blocks.paragraph, filter(None, [study.scale]))
        yield from tables.claims(results, study)
        yield from map(blocks.paragraph, self._registration())
        if study.published:
            yield blocks.heading("Beside the published figures", 2)
            yield from tables.published(results, study)
        yield blocks.heading("Limits", 2)
        yield blocks.bullets(limits(results, study))

    def _notes(self) -> Iterator[str]:
        for part, result in self.results.parts():
            yield from map(from_backticks, part.state_notes(result))

    def _registration(self) -> Iterator[str]:
        if self.registration.after_results and self.registration.registered:
            yield (
                "The claims were registered when this preset had test results already, so here "
                "their registration is no guard against hindsight."
            )
        if withdrawn := self.registration.withdrawn:
            yield f"Registered, but since removed from the study: {names(withdrawn)}."

    def _pictures(self, kind: str | None) -> Iterator[Block]:
        """The figures of one kind; None stands for all those of the experiments."""
        for figure in FigureIndex.load(self.results.files["figures"] / "index.json").figures:
            if figure.kind == kind or (kind is None and figure.kind not in ("task", "learning")):
                path = f"/figures/{self.name}/{figure.name}.pdf"
                yield blocks.picture(path, caption(figure, self.results))
