"""A study's chapter, which leads with its findings, and its part of the appendix."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from lesion.report import answer, blocks, contents, findings, tables
from lesion.report.blocks import Block
from lesion.report.captions import caption, replay_caption
from lesion.report.comparison import Compared
from lesion.report.limits import coverage, limits
from lesion.report.methods import protocol
from lesion.report.readings import reading, replay_reading, scores
from lesion.report.scorecard import title_of
from lesion.report.statements import claim_number, claim_row, statement
from lesion.results.indexes import FigureEntry, FigureIndex, ReplayIndex
from lesion.results.study import Results
from lesion.results.wording import from_backticks, names, sentences
from lesion.study.claims import Standing, Status
from lesion.study.conditions import CONTROL
from lesion.study.model import Study

_MOST_STATED = 8


@dataclass(frozen=True)
class Chapter:
    """One study, with its results and how it stands to its registration."""

    name: str
    study: Study
    results: Results
    registration: Standing

    @property
    def title(self) -> str:
        return title_of(self.name, self.study)

    @cached_property
    def figures(self) -> list[FigureEntry]:
        return FigureIndex.load(self.results.files["figures"] / "index.json").figures

    def path(self, figure: FigureEntry) -> str:
        return f"/figures/{self.name}/{figure.name}.pdf"

    def body(self, heading: str, new_page: bool) -> Iterator[Block]:
        study, results = self.study, self.results
        yield blocks.heading(heading, new_page=new_page)
        yield from self._findings()
        if study.description or study.scale:
            yield blocks.paragraph(f"{study.description} {study.scale}".strip(), "The set-up.")
        if results.facts.compared:
            yield from self._pictures("", True, "aggregates", "comparison")
            yield from Compared(results).tables(study.comparison)
        for name, own in results.by_environment.items():
            if name:
                yield blocks.paragraph(answer.joined(answer.of_agents(own)), f"{self._task(own)}.")
            yield from self._pictures(name, True)
        yield from self._replay() if self._features("replay") else ()
        yield blocks.heading("Limits", 2)
        yield blocks.bullets([*self._registration(), *limits(results, study)])

    def appendix(self) -> Iterator[Block]:
        study, results = self.study, self.results
        yield blocks.heading(f"Details of {self.name}", 2, new_page=True)
        yield blocks.paragraph(protocol(study, results))
        for name, own in results.by_environment.items():
            yield from [blocks.heading(self._task(own), 3)] if name else []
            for block in self._details(name, own):
                apart = name and block["kind"] == "table"
                yield block | {"name": f"{block['name']}-{name}"} if apart else block
        yield from () if self._features("replay") else self._replay()
        yield from tables.claims(results, study)
        yield from findings.evidence_table(study, results, self.registration)
        yield from tables.published(results, study)
        yield blocks.bullets(coverage(results, study))

    def _findings(self) -> Iterator[Block]:
        study, results = self.study, self.results
        stated = [name for name in study.claims if not study.findings][:_MOST_STATED]
        if lead := [statement(results, study, name) for name in study.report.answer]:
            yield blocks.paragraph("", " ".join(lead))
        said = list(map(self._stated, stated))
        if len(results.by_environment) == 1:
            drawn = any(one.kind == "effects" and self._featured(one) for one in self.figures)
            said += [*scores(results, [CONTROL] * (not drawn)), *answer.of_agents(results)]
        elif not any(one.kind == "aggregates" for one in self.figures):
            said += Compared(results).findings()
        said += [answer.failures(results), findings.summary(study, results, self.registration)]
        if said := list(filter(None, said)):
            yield blocks.bullets(said, small=False)
        yield from [blocks.footnote(answer.DAGGER)] * ("†" in "".join(said))
        yield from findings.verdict_table(study, results, self.registration)

    def _stated(self, name: str) -> str:
        results, row = self.results, claim_row(self.results, name)
        facts = [claim_number(results, self.study.claims[name], row), row.verdict]
        if row.standing != Status.REGISTERED:
            facts.append(row.standing)
        sentence = statement(results, self.study, name, with_status=False).removesuffix(".")
        return f"{sentence} ({'; '.join(filter(None, facts))})."

    def _details(self, name: str, results: Results) -> Iterator[Block]:
        study = self.study
        yield tables.scores(results)
        yield from tables.conditions(results)
        for part, result in results.parts():
            yield from map(blocks.paragraph, sentences(part.state_notes(result)))
        yield from self._pictures(name, False)
        yield from map(blocks.paragraph, contents.disagreements(results))
        yield from tables.analyses(results)
        yield from tables.verdicts(results, study)
        yield from tables.reliance(results, study)
        yield from tables.variables(results, study)

    def _task(self, results: Results) -> str:
        variant = results.variants[0]
        return ": ".join(filter(None, [variant, self.study.tasks()[variant].id]))

    def _features(self, name: str) -> bool:
        """Whether that figure belongs in the chapter."""
        if self.study.report.figures is not None:
            return name in (*self.study.report.figures, CONTROL)
        return name != "choices" and len(self.results.by_environment) == 1

    def _featured(self, figure: FigureEntry) -> bool:
        if figure.kind == "effects":  # the control alone takes no figure
            return self._features(CONTROL) and figure.sources != [CONTROL]
        return self._features(
            figure.analysis or (figure.panels and figure.panels[0][0]) or figure.kind
        )

    def _pictures(self, environment: str, featured: bool, *kinds: str) -> Iterator[Block]:
        """By default, all but the comparison's and page one's."""
        results = self.results.by_environment.get(environment, self.results)
        for figure in sorted(self.figures, key=lambda one: one.kind != "aggregates"):
            wanted = figure.kind in kinds
            if not kinds and figure.kind not in ("comparison", "aggregates", "profile"):
                wanted = featured == self._featured(figure)
            if wanted and figure.environment == environment:
                finding = answer.joined([reading(figure, results, self.study.verdicts.margin)])
                yield blocks.picture(
                    self.path(figure), from_backticks(caption(figure, results)), finding
                )

    def _replay(self) -> Iterator[Block]:
        if shown := ReplayIndex.load(self.results.files["replay"] / "replay.json").shown:
            path, finding = f"/replays/{self.name}/still.pdf", replay_reading(shown, self.results)
            yield blocks.picture(path, replay_caption(self.name, shown), finding)

    def _registration(self) -> Iterator[str]:
        standing = self.registration
        if standing.after_results and len(standing.registered) < len(standing.claims):
            yield (
                "The study was last registered after this preset's test seeds had been played. "
                "That is no guard against hindsight, so only an earlier registration counts."
            )
        if standing.changed_code:
            changed = names(standing.changed_code[:_MOST_STATED])
            yield f"The task's code or data has changed since registration: {changed}."
        if standing.registered and not standing.covers_code:
            yield "The registration covers neither the task's code nor the findings' wording."
        if standing.withdrawn:
            yield f"Registered, but since removed from the study: {names(standing.withdrawn)}."
        for text in standing.withdrawn_findings:
            yield f"A registered finding has since been reworded or removed: “{text}”."
