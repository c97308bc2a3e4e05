"""One moment of a replay as a figure: the first step at which the two sides act differently."""

from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lesion.experiments.replay.recording import Recording, Side
from lesion.report.figures import style
from lesion.report.replay.heat import heat_maps
from lesion.report.replay.page import facts

_CHOSEN, _OTHERS = "#0072b2", "#bbbbbb"


def still(recording: Recording) -> tuple[Figure, int]:
    marks, heats = facts(recording), heat_maps(recording)
    shown = next((s for s in (marks["first_difference"], marks["edit_step"]) if s is not None), 0)
    figure = Figure(figsize=(style.WIDTH * (1 if heats else 0.6), 2.9), layout="constrained")
    grid = figure.subplots(2, 3, width_ratios=[1.25, 1.5 if heats else 0.01, 0.8])
    for number, (name, side) in enumerate(
        [("control", recording.control), ("treatment", recording.treatment)]
    ):
        world, heat, policy = grid[number]
        step = min(shown, len(side.actions) - 1)
        outcome = {True: "succeeds", False: "fails", None: f"returns {side.total:.3g}"}[
            side.success
        ]
        _world(world, side, step)
        world.set_title(f"{name}: {outcome}", loc="left", weight="bold")
        _heat(heat, heats[0][number] if heats else None, marks, recording.heat_site)
        _policy(policy, side, step, recording.action_names)
    grid[1][1].set_xlabel("step")
    return figure, shown


def _world(panel: Axes, side: Side, step: int) -> None:
    view = side.views[step]
    picture = view.sees if view.world is None else view.world
    if isinstance(picture, str):
        text = "\n".join(line[:34] for line in picture.splitlines()[:9])
        panel.text(0, 1, text, va="top", family="monospace", size=6)
    else:
        panel.imshow(picture, interpolation="none")
    panel.set_axis_off()


def _heat(panel: Axes, picture: np.ndarray | None, marks: dict[str, Any], site: str) -> None:
    if picture is None:
        panel.set_axis_off()
        return
    panel.imshow(picture, aspect="auto", interpolation="none")
    panel.set(yticks=[], ylabel="window slot" if site == "attention" else "state unit")
    panel.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    panel.grid(visible=False)
    for key, line in (("edit_step", "-"), ("first_difference", "--")):
        if marks[key] is not None and marks[key] < picture.shape[1]:
            panel.axvline(marks[key] - 0.5 * (line == "-"), color="black", ls=line, lw=0.9)


def _policy(panel: Axes, side: Side, step: int, names: list[str]) -> None:
    if not names:
        panel.text(0, 1, f"action\n{fill(side.actions[step], 18, max_lines=6)}", va="top", size=7)
        panel.set_axis_off()
        return
    chosen = np.arange(len(names)) == side.actions[step]
    shares = np.array(side.policy[step]) if side.policy else chosen.astype(float)
    top = np.sort(np.argsort(-shares - chosen, kind="stable")[:8])
    panel.barh(range(len(top)), shares[top], color=np.where(chosen[top], _CHOSEN, _OTHERS).tolist())
    panel.set_yticks(range(len(top)), [names[action] for action in top], size=7)
    panel.invert_yaxis()
    panel.grid(axis="y", visible=False)
    style.scale_rate(panel, across=True)
