"""`do: layers`: which layers and units carry each part of the observation to the action."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Annotated

import numpy as np

from lesion import chance
from lesion.agents.base import STATE
from lesion.agents.hooks import POLICY
from lesion.agents.submodules import MODULE
from lesion.errors import Unavailable
from lesion.experiments.abilities import HIDDEN, Abilities
from lesion.experiments.analyses.units import MOST_EPISODES, UNITS
from lesion.experiments.analysis import Analysis, Exhibit, Measure, Missing, Yielded
from lesion.experiments.curves import Curve, Ranking
from lesion.experiments.episodes import EpisodeSet
from lesion.experiments.lab import Lab
from lesion.experiments.offline.patches import Attribution, Patches, patched, step_budget
from lesion.experiments.offline.recording import Recorded, first_episodes, stride_for
from lesion.experiments.offline.rerun import Offline
from lesion.experiments.offline.swaps import Swaps
from lesion.study.conditions import Point
from lesion.study.fields import ONE_OR_MORE
from lesion.study.metrics import Metric
from lesion.tasks.base import Task
from lesion.tasks.parts import Part, by_name, seen_parts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lesion.results.plot import Plot
    from lesion.results.result import Result

CARRIED = Metric("carried", "effect that the layer carries", "%", (0, None))
_MOST_SITES, _MOST_NUMBERS, _SAMPLED, _PATCHES = 6, 65_536, 2000, 128
_NO_LAYER = "the agent shows no layer; an adapter gives its torch module as `module`."


class Layers(Analysis):
    """For each part of the observation: a layer is given the value that it has when that part is
    another episode's, while the agent sees the true one. `carried` is the change of action, as a
    share of that by the swap itself. Units are ranked on validation episodes."""

    sites: Annotated[list[str], ONE_OR_MORE] = []
    """By default, up to six that the action depends on, from first to last."""
    stateless_only: bool = False
    """Gives n/a for an agent with a state. Only playing an adapter tells whether it has one."""

    metrics = (CARRIED, *UNITS.values())
    categorical_options = ("part", "site")

    @property
    def used_sites(self) -> dict[str, str]:
        return dict.fromkeys(self.sites, "sites")

    @property
    def names_read(self) -> tuple[str, ...]:
        return ("parts",)

    def levels(self) -> list[Point]:
        return []

    def levels_on(self, task: Task) -> list[Point]:
        sites: list[Point] = [{"site": site} for site in self.sites] or [{}]
        return [{"part": name} | one for name in by_name(seen_parts(task), task) for one in sites]

    def check(self, abilities: Abilities) -> None:
        super().check(abilities)
        if abilities.hides_memory:
            raise Unavailable(HIDDEN)

    def measure(self, lab: Lab) -> Iterator[Yielded]:
        if self.stateless_only and lab.test.initial_state.size:
            raise Unavailable("the agent has a state, whose units are ranked instead.", "stateful")
        if not (sites := self.sites or _layers(lab)):
            raise Unavailable(_NO_LAYER, "no-site")
        parts, rankings = by_name(seen_parts(lab.task), lab.task), []
        fitting, scoring = (_Effective(lab, one, parts) for one in (lab.validation, lab.test))
        sites = self.sites or _spread_out([site for site in sites if fitting.matters(site)])
        budget = (
            2
            * step_budget(fitting.offline.row_size, lab.test.runner.singly)
            / max(1, len(sites) * len(fitting.swaps))
        )
        for name in parts:
            if name not in fitting.swaps or name not in scoring.swaps:
                reason = Unavailable("swapping this part changes no action.", "unchanged")
                yield Missing({"part": name}, reason)
                continue
            for site in sites:
                level, patches = {"part": name, "site": site}, scoring.patches(name, site)
                whole = scoring.by_episode(name, patches.whole[:, 0])
                swapped = scoring.by_episode(name, scoring.effects[name])
                yield Measure.ratio(level, CARRIED.name, whole, swapped)
                known = fitting.patches(name, site)
                if not (whole.any() and known.whole.any()):
                    continue
                ranked = Attribution(known.with_effect(), budget)
                carried = known.whole.sum() / fitting.effects[name].sum()
                rankings.append(Ranking.of(site, ranked.order, ranked.shares * carried, name))
                curve = scoring.curve(name, patches, ranked.order)
                yield from (curve.needed(level, metric, share) for share, metric in UNITS.items())
        yield Exhibit({"rankings": rankings})

    def draw_figure(self, plot: "Plot") -> "Figure | None":
        agents = plot.estimates()["agent"].unique()[:3]
        # In a plain chain of layers each carries everything, which is worth no panel.
        chain = np.allclose(plot.estimates(CARRIED.name)["estimate"], 1, atol=0.005)
        metrics = [*[CARRIED] * (not chain), UNITS[0.9]]
        figure, panels = plot.panels(len(metrics) * len(agents), len(metrics), 1.9)
        for panel, (agent, metric) in zip(panels, product(agents, metrics), strict=True):
            rows = plot.estimates(metric.name, agent)
            if rows.empty:
                panel.remove()
                continue
            table = rows.pivot_table("estimate", "site", "part", sort=False)
            plot.heat_map(panel, table * (100 if metric is CARRIED else 1))
            panel.set_xticks(range(table.shape[1]), table.columns, rotation=30, ha="right")
            panel.set_title(f"{agent}: {metric.label}{' (%)' * (metric is CARRIED)}")
        return figure

    def state_findings(self, result: "Result") -> Iterator[str]:
        """The smallest share of a layer that carries a part; one that it relies on, if any."""
        carried = result.estimates(CARRIED.name).query("estimate >= 0.9")[["agent", "level"]]
        counts = result.estimates(UNITS[0.9].name).merge(carried)
        for agent, rows in counts.groupby("agent", sort=False):
            rankings = (one for run in result.exhibits[agent].values() for one in run["rankings"])
            sizes = {one["site"]: len(one["units"]) for one in rankings}
            relied = rows["part"].isin(result.relied_on(agent))
            rows = rows[relied] if relied.any() else rows
            row = rows.loc[(rows["estimate"] / rows["site"].map(sizes)).idxmin()]
            if row["estimate"] < (size := sizes[row["site"]]):
                yield (
                    f"What `{agent}` takes from {row['part']} passes through the layer "
                    f"`{row['site']}`, where about {row['estimate']:.3g} of {size:,} units carry "
                    "90% of it."
                )

    def figure_caption(self) -> str:
        return (
            "A layer is given the value that it has when one part of the observation is another "
            "episode's. The effect that it carries is the change of action, as a share of that by "
            "the swap itself; it is not drawn if every layer carries 100%. The units that carry "
            "90% of it are ranked on validation episodes, and listed in `units.csv`."
        )


def _layers(lab: Lab) -> list[str]:
    """The agent's own sites, or else the submodules that have weights of their own."""
    runner = lab.test.runner
    if own := [site for site in runner.agent.sites if site != POLICY]:
        return own

    def has_weights(site: str) -> bool:
        module = runner.agent.module.get_submodule(site.removeprefix(MODULE).partition(":")[0])
        return any(True for _ in module.parameters(recurse=False))

    shapes = runner.submodules.shapes
    return [site for site in shapes if has_weights(site) and prod(shapes[site]) <= _MOST_NUMBERS]


def _spread_out(sites: list[str]) -> list[str]:
    places = np.linspace(0, len(sites) - 1, min(len(sites), _MOST_SITES)).round()
    return [sites[int(place)] for place in places]


class _Effective:
    """For each part, some of the swaps that change the action in one split."""

    def __init__(self, lab: Lab, split: EpisodeSet, parts: dict[str, Part]) -> None:
        split = first_episodes(split, MOST_EPISODES)
        stride = stride_for(split, lab.test.control, _SAMPLED)
        stateful = STATE if lab.test.initial_state.size else None
        self.offline = offline = Offline(Recorded.of(split, stateful, stride))
        every = Swaps.of(offline, list(parts.values()))
        rows = chance.generator("layers").permutation(len(every.part))
        every = every.take(rows[: int(step_budget(offline.row_size, lab.test.runner.singly) / 4)])
        effects = offline.distances(offline.windows(every.at, 1), edit=every.edit)[:, 0]
        self.swaps: dict[str, Swaps] = {}
        self.effects: dict[str, np.ndarray] = {}
        for number, name in enumerate(parts):
            if len(rows := np.flatnonzero((every.part == number) & (effects > 0))[:_PATCHES]):
                self.swaps[name], self.effects[name] = every.take(rows), effects[rows]

    def patches(self, part: str, site: str) -> Patches:
        offline, swaps = self.offline, self.swaps[part]
        own, donor = (offline.read_site(site, swaps.at, edit) for edit in (None, swaps.edit))
        return Patches(offline, site, offline.windows(swaps.at, 1), own, donor)

    def matters(self, site: str) -> bool:
        """A critic's layer does not."""
        with suppress(Unavailable):
            return any(self.patches(part, site).whole.any() for part in self.swaps)
        return False

    def by_episode(self, part: str, values: np.ndarray) -> np.ndarray:
        return np.bincount(np.unique(self.swaps[part].at.episodes, return_inverse=True)[1], values)

    def curve(self, part: str, patches: Patches, order: np.ndarray) -> Curve:
        places = np.argsort(order)

        def change(count: int) -> np.ndarray:
            found = patches.distances(
                lambda x, rows: patched(x, patches.donor[rows], places < count)
            )
            return self.by_episode(part, found[:, 0])

        return Curve(change, self.by_episode(part, patches.whole[:, 0]), len(order))
