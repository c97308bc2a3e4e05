"""`do: units`: which units of a site carry its effect, and in how few dimensions."""

from collections.abc import Callable, Iterator
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from lesion import chance
from lesion.agents.base import STATE, AgentFailed
from lesion.agents.hooks import Hook
from lesion.errors import Unavailable
from lesion.experiments.abilities import HIDDEN, Abilities
from lesion.experiments.analysis import Analysis, Exhibit, Measure, Missing, Yielded
from lesion.experiments.curves import Curve, Ranking, doublings
from lesion.experiments.donors import Donors
from lesion.experiments.lab import Lab
from lesion.experiments.offline.patches import Attribution, Patches, patched, step_budget
from lesion.experiments.offline.recording import Recorded, donor_rows, first_episodes, stride_for
from lesion.experiments.offline.rerun import Offline
from lesion.experiments.timing import Timing
from lesion.rollout.trace import Trace
from lesion.study.conditions import Point
from lesion.study.metrics import Metric
from lesion.tasks.base import Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lesion.results.plot import Plot
    from lesion.results.result import Result

HARM, RANDOM_HARM = Metric("harm", "top units", "%"), Metric("random_harm", "random units", "%")
RANK_HARM = Metric("rank_harm", "best subspace", "%")
UNITS = {
    0.5: Metric("units_50", "units that carry half", bounds=(1, None), decimals=1),
    0.9: Metric("units_90", "units that carry 90%", bounds=(1, None), decimals=1),
}
RANKS = {
    0.5: Metric("rank_50", "rank that carries half", bounds=(1, None), decimals=1),
    0.9: Metric("rank_90", "rank that carries 90%", bounds=(1, None), decimals=1),
}
MOST_NUMBERS, MOST_EPISODES = 16_384, 128
_WINDOW, _CHOOSING, _DRAWN_RANKS = 16, 128, 8
_SAMPLED_NUMBERS, _MOST_WINDOWS = 8_000_000, 4000
_ALL = Timing(during="all")
Edit = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""(values, their donors', their episodes) → edited values"""


def curve_episodes(length: float) -> int:
    """How many episodes of that mean length are played for each point of a curve."""
    return int(np.clip(8000 / length, 24, 2 * MOST_EPISODES))


_MOST_NAMED = 4


class Units(Analysis):
    """Ranks a site's units by their effect on the next actions, on validation episodes. Then test
    episodes are played with the top ones replaced by another episode's at every step. `harm` is
    the loss as a share of that from replacing all; `rank_harm` is the same for a subspace."""

    metrics = (*UNITS.values(), *RANKS.values(), HARM, RANDOM_HARM, RANK_HARM)

    def levels(self) -> list[Point]:
        return [{}]

    def levels_on(self, task: Task) -> list[Point]:
        counts: list[Point] = [{"units": count} for count in doublings(MOST_NUMBERS)]
        return [{}, *counts, *({"rank": rank} for rank in doublings(_DRAWN_RANKS))]

    def check(self, abilities: Abilities) -> None:
        super().check(abilities)
        if abilities.hides_memory:
            raise Unavailable(HIDDEN)

    def measure(self, lab: Lab) -> Iterator[Yielded]:
        patches = self._patches(lab)
        attribution = Attribution(
            patches, step_budget(patches.offline.row_size, lab.test.runner.singly)
        )
        yield Exhibit({"rankings": [Ranking.of(self.site, attribution.order, attribution.shares)]})
        try:
            yield from list(self._curves(lab, patches, attribution))
        except Unavailable as error:
            yield Missing({}, error)

    def _patches(self, lab: Lab) -> Patches:
        size = len(lab.test.state_columns.get(self.site, ()))
        size = size or prod(lab.test.runner.submodules.shapes.get(self.site, ()))
        if size > MOST_NUMBERS:
            cause = f"has {size:,} numbers; up to {MOST_NUMBERS:,} can be ranked"
            raise Unavailable(f"the site {self.site} {cause}.")
        split = first_episodes(lab.validation, 4 * MOST_EPISODES)
        most = min(_MOST_WINDOWS, _SAMPLED_NUMBERS / max(size, lab.test.initial_state.size))
        stateful = STATE if lab.test.initial_state.size else None
        offline = Offline(Recorded.of(split, stateful, stride_for(split, lab.test.control, most)))
        at = offline.recorded.sampled
        values, (donors, aligned) = offline.read_site(self.site, at), donor_rows(at)
        windows = offline.windows(at, _WINDOW if stateful else 1)
        patches = Patches(offline, self.site, windows, values, values[donors])
        rows = np.flatnonzero(aligned & patches.differs.any(axis=1))
        rows = chance.generator("windows").permutation(rows)
        rows = rows[
            windows.lengths[rows].cumsum()
            <= step_budget(offline.row_size, lab.test.runner.singly) / 4
        ]
        if not len((patches := patches.take(rows).with_effect()).own):
            cause = f"another episode's {self.site} changes none of the next {_WINDOW} actions."
            raise Unavailable(cause, "unchanged")
        return patches

    def _curves(self, lab: Lab, patches: Patches, attribution: Attribution) -> Iterator[Measure]:
        play, count = _ClosedLoop(lab, self.site), len(attribution.order)
        places = np.argsort(attribution.order)
        seeds = play.split.schedule.seeds[:, None]
        # Among the units that vary, since a constant one would be too easy a control.
        draws = chance.uniform(lab.run, "units", seeds, np.arange(count))
        drawn = (draws + ~patches.differs.any(axis=0)).argsort(axis=1).argsort(axis=1)
        candidates = attribution.subspaces()
        few = patches.take(np.arange(min(_CHOOSING, len(patches.own))))

        def in_subspace(rank: int) -> np.ndarray:
            basis = candidates.best(few, rank)
            return play.loss(lambda x, donor, _: candidates.patched(x, donor, basis))

        top, random, ranks = (
            Curve(loss, play.whole, count)
            for loss in (
                lambda k: play.loss(lambda x, donor, _: patched(x, donor, places < k)),
                lambda k: play.loss(lambda x, donor, rows: patched(x, donor, drawn[rows] < k)),
                in_subspace,
            )
        )
        for k in doublings(count):
            yield top.measure({"units": k}, HARM, k)
            yield random.measure({"units": k}, RANDOM_HARM, k)
        if patches.own[0].size > count:  # a channel is a subspace of a rank above 1
            yield from (top.needed({}, metric, share) for share, metric in UNITS.items())
            return
        for rank in (rank for rank in doublings(_DRAWN_RANKS) if rank <= count):
            yield ranks.measure({"rank": rank}, RANK_HARM, rank)
        for share, metric in UNITS.items():
            yield top.needed({}, metric, share)
            yield ranks.needed({}, RANKS[share], share, bound=top.smallest(share))

    def state_findings(self, result: "Result") -> Iterator[str]:
        for agent, runs in result.exhibits.items():
            half, most, rank = (
                result.estimates(metric.name, agent) for metric in (*UNITS.values(), RANKS[0.9])
            )
            if half.empty:
                continue
            ranked = next(iter(runs.values()))["rankings"][0]["units"]
            first, second = (f"{one['estimate'].iloc[0]:.3g}" for one in (half, most))
            measured = int(half["runs"].iloc[0])
            over = f" (the mean of {measured} runs)" * (measured > 1)
            lower = rank["estimate"][rank["estimate"] < most["estimate"].iloc[0]]
            also = "".join(f", as a subspace of rank {one:.3g} does" for one in lower)
            does = f"at least half of the harm of replacing all, and the top {second} at least 90%"
            does = "at least 90% of the harm of replacing all" if first == second else does
            yield (
                f"Of the {len(ranked):,} units of the {self.site} of `{agent}`, replacing the top "
                f"{first} does {does}{also}{over}."
            )
            if len(runs) == 1 and (few := int(most["estimate"].iloc[0])) <= _MOST_NAMED:
                which = "those are units" if few > 1 else "that is unit"
                yield f"Counting from 0, {which} {', '.join(map(str, ranked[:few]))}."

    def draw_figure(self, plot: "Plot") -> "Figure | None":
        curves = [(HARM, "units"), *[(RANK_HARM, "rank")] * ("rank" in plot.estimates())]
        figure, panels = plot.panels(len(curves), 2, 1.7, sharey=True)
        for panel, (metric, along) in zip(panels, curves, strict=True):
            plot.line(panel, plot.estimates(metric.name), along)
            panel.set(xlabel=f"{along} replaced")
        plot.line(panels[0], plot.estimates(RANDOM_HARM.name), "units", dashed=True)
        plot.scale_rate(panels[0])
        panels[0].set(ylabel="harm", ylim=(-0.1, 1.25))
        plot.legend(figure)
        return figure

    def figure_caption(self) -> str:
        return (
            f"Test episodes are played with part of the site `{self.site}` replaced by another "
            "episode's at every step: so many of its top units (solid) or of random ones (dashed), "
            "or a subspace of that rank. Harm is the score that is lost, as a share of that lost "
            f"by replacing all. Units and subspaces are chosen on validation episodes. Bands are "
            "95% intervals."
        )

    def summary_label(self, level: Point) -> str | None:
        return None if level else ""


class _ClosedLoop:
    """Plays test episodes with an edit at every step, against each one's donor."""

    def __init__(self, lab: Lab, site: str) -> None:
        lab.test.check_repeats()
        self.split = first_episodes(lab.test, curve_episodes(lab.test.control.length.mean()))
        self._site, control = site, self.split.control
        replaced = self._play(lambda values, donor, _: donor)
        for score in (_success, _return):
            self._score, self.whole = score, score(control) - score(replaced)
            if self.whole.mean() > 2 * self.whole.std() / np.sqrt(max(1, len(self.whole) - 1)):
                return
        raise Unavailable(f"replacing all of {site} has no clear cost, so there is none to share.")

    def loss(self, edit: Edit) -> np.ndarray:
        """[episode], in success if replacing all clearly costs some, and else in return."""
        return self._score(self.split.control) - self._score(self._play(edit))

    def _play(self, edit: Edit) -> Trace:
        donors, first = Donors(self.split, "any", self._site, _ALL), _ALL.first(self.split.control)

        def hook_fn(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            return edit(values, donors.values(values, episodes, step), episodes)

        try:
            return self.split.fork([Hook(self._site, _ALL.firing(first), hook_fn)], first)
        except AgentFailed as error:
            raise Unavailable(f"the edit broke the agent: {error}", "broke") from error


def _success(trace: Trace) -> np.ndarray:
    return np.zeros(len(trace.seeds)) if trace.success is None else trace.success * 1.0


def _return(trace: Trace) -> np.ndarray:
    return trace.returns
