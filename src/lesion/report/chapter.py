"""A study's chapter of the report. Captions lie here, so that editing one redraws nothing."""

from collections.abc import Iterator
from dataclasses import dataclass

from lesion.experiments.analysis import MARKS
from lesion.report import blocks, contents, tables
from lesion.report.answer import joined, of_agents
from lesion.report.blocks import Block
from lesion.report.comparison import Compared
from lesion.report.limits import limits
from lesion.report.methods import protocol
from lesion.report.results import FigureEntry, FigureIndex, ReplayIndex, Results, Still
from lesion.report.wording import code, from_backticks, listing, names, sentences
from lesion.study.claims import Standing
from lesion.study.model import Study


@dataclass(frozen=True)
class Chapter:
    """One study, with its results and how it stands to its registration."""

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
        if results.facts.compared:
            yield blocks.heading("Comparison", 2)
            yield from self._pictures("", "comparison", "aggregates")
            yield from Compared(results).tables(study.comparison)
        for name, own in results.by_environment.items():
            for block in self._environment(name, own):
                apart = name and block["kind"] == "table"
                yield block | {"name": f"{block['name']}-{name}"} if apart else block
        if len(results.by_environment) > 1:
            yield blocks.heading("Replay and claims" if study.claims else "Replay", 2)
            yield from self._replay()
        yield from map(blocks.paragraph, filter(None, [study.scale]))
        yield from tables.claims(results, study)
        yield from map(blocks.paragraph, self._registration())
        if study.published:
            yield blocks.heading("Beside the published figures", 2)
            yield from tables.published(results, study)
        yield blocks.heading("Limits", 2)
        yield blocks.bullets(limits(results, study))

    def _environment(self, name: str, results: Results) -> Iterator[Block]:
        """Without a name, it is the study's only one."""
        study = self.study
        if name:
            yield blocks.heading(f"{name.lstrip('_')}: {study.tasks()[results.variants[0]].id}", 2)
            yield blocks.paragraph(joined(of_agents(results)))
        yield from self._pictures(name, "task")
        yield from [] if name else [blocks.heading("Runs", 2)]
        yield from self._pictures(name, "learning")
        yield tables.scores(results)
        yield from [] if name else [blocks.heading("Experiments", 2)]
        yield from tables.conditions(results)
        for part, result in results.parts():
            yield from map(blocks.paragraph, sentences(part.state_notes(result)))
        yield from self._pictures(name, "effects", "choices", "sweeps", "analysis")
        yield from map(blocks.paragraph, contents.disagreements(results))
        yield from tables.analyses(results)
        if not name:
            yield from self._replay()
            yield blocks.heading("Verdicts and claims" if study.claims else "Verdicts", 2)
        yield tables.verdicts(results, study)
        yield from tables.reliance(results, study)
        yield from tables.variables(results, study)

    def _replay(self) -> Iterator[Block]:
        if shown := ReplayIndex.load(self.results.files["replay"] / "replay.json").shown:
            path = f"/replays/{self.name}/still.pdf"
            yield blocks.picture(path, _replay_caption(self.name, shown))

    def _registration(self) -> Iterator[str]:
        if self.registration.after_results and self.registration.registered:
            yield (
                "The claims were registered when this preset had test results already, so here "
                "their registration is no guard against hindsight."
            )
        if withdrawn := self.registration.withdrawn:
            yield f"Registered, but since removed from the study: {names(withdrawn)}."

    def _pictures(self, environment: str, *kinds: str) -> Iterator[Block]:
        results = self.results.by_environment.get(environment, self.results)
        for figure in FigureIndex.load(self.results.files["figures"] / "index.json").figures:
            if figure.kind in kinds and figure.environment == environment:
                path = f"/figures/{self.name}/{figure.name}.pdf"
                yield blocks.picture(path, _caption(figure, results))


def _caption(figure: FigureEntry, results: Results) -> str:
    floor = "a cue-blind policy" if results.cue_blind else "a random policy"
    floor = "the task's trivial baseline" if results.has_shortcut else floor
    guide = f"The dashed line is {floor}. {MARKS}"
    match figure.kind:
        case "task":
            return "A random policy in one test episode, as the task draws it for people."
        case "learning":
            return (
                f"Learning curves, a line per run: {figure.metrics[0]} on validation episodes "
                "(solid) and in training (faint). A star is the selected checkpoint."
                + " Dotted lines end the stages of the curriculum."
                * figure.staged
            )
        case "comparison":
            return (
                f"Each agent's test {figure.metrics[0]}, how much of its lead it owes to its "
                f"memory, and its memory horizon. The dashed line is the best trivial policy. "
                + MARKS
            )
        case "aggregates":
            return (
                "Aggregates over tasks (Agarwal et al., 2021), with 95% stratified bootstrap "
                "intervals, not corrected for the number of agents. A hollow mark is the agent "
                "wiped at every step. The agent that beats the others most often was picked on "
                "these same runs."
            )
        case "effects":
            return f"Test {listing(figure.metrics)} under each unswept condition. {guide}"
        case "choices":
            return (
                "The probability that the agent gives the correct action at its first decision, "
                f"among the possible answers, for each cue. {guide}"
            )
        case "sweeps":
            shown = listing(figure.metrics)
            return (
                f"Test {shown} along each sweep. Levels are spaced evenly, and count only the "
                f"episodes that reach the edit. {guide}"
            )
    return f"The analysis {code(figure.analysis)}. {from_backticks(figure.caption)}"


def _replay_caption(study: str, shown: Still) -> str:
    level = f" ({shown.level})" if shown.level else ""
    parted = shown.first_difference is not None
    parts = ", and the dashed one the first differing action" if parted else ""
    lines = f" The solid line is the first edit{parts}." if shown.heat else ""
    return (
        f"Step {shown.step} of the replay {code(f'replays/{study}/replay.html')}: episode "
        f"{shown.episode} of {code(shown.agent)}, run {shown.run}, without and with "
        f"{code(shown.condition)}{level}.{lines} The case is "
        "picked, not typical: the most harmful intervention, in the first episode that it spoils, "
        "if it spoils any. The task is shown as it is, before any edit of the observation."
    )
