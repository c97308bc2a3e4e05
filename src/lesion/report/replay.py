"""A replay as one HTML file that needs no network, and as a still for the PDF.

A replay has two sides: the control, an untouched episode, and the treatment, the same episode with
an edit. A still is a picture of one step of both. A side's `heat` is its state or attention at each
step, which is drawn as a heat map.
"""

import base64
import io
import json
from dataclasses import asdict
from pathlib import Path
from textwrap import fill
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from PIL import Image

from lesion.experiments.replay.episode import Replay, Side
from lesion.files import FORMAT
from lesion.results import style
from lesion.results.indexes import Still
from lesion.results.wording import value
from lesion.rollout.trace import NEVER
from lesion.study.metrics import Metric

TEMPLATE = Path(__file__).parent / "templates" / "replay.html"
_MOST_UNITS = 256  # rows of a heat map
_CHOSEN, _OTHERS = "#0072b2", "#bbbbbb"  # the colours of the actions' bars


def describe_replay(replay: Replay) -> Still:
    """Returns which episode it is, and the steps to mark. The still shows the first step at which
    the control and the treatment differ, or else the step of the edit."""
    row = replay.row
    edit = None if row["edit_step"] == NEVER else int(row["edit_step"])
    diverges_at = None if row["first_difference"] == NEVER else int(row["first_difference"])
    return Still(
        **{key: str(row[key]) for key in ("agent", "run", "condition", "level", "episode")},
        cue=row["cue"] if isinstance(row["cue"], str) else None,
        edit_step=edit,
        first_difference=diverges_at,
        step=next((step for step in (diverges_at, edit) if step is not None), 0),
        heat=replay.control.heat is not None,
        outcomes=[_outcome(side) for side in (replay.control, replay.treatment)],
        ring=replay.ring,
    )


def _outcome(side: Side) -> str:
    if side.success is None:
        return f"returns {value(side.total, Metric('return'))}"
    return "succeeds" if side.success else "fails"


def page(replay: Replay, title: str) -> str:
    """Returns the HTML text, with every picture embedded."""
    pictures: dict[str, int] = {}  # each picture's place, by its data URL
    places: dict[int, int] = {}  # the same by the array's id, which spares encoding it again

    def picture_index(pixels: np.ndarray | None) -> int | None:
        """Returns its index in the page's list, which holds each distinct picture once."""
        if pixels is not None and id(pixels) not in places:
            places[id(pixels)] = pictures.setdefault(_data_url(pixels), len(pictures))
        return places.get(id(pixels))

    def shown(seen: np.ndarray | str | None) -> int | str | None:
        return seen if isinstance(seen, str) else picture_index(seen)

    def side_data(side: Side, heat: np.ndarray | None) -> dict[str, object]:
        """Returns what the page's script needs of one side."""
        frames = [
            {
                "world": picture_index(view.world),
                "sees": shown(view.sees),
                "edited": shown(view.edited),
                "map": picture_index(view.map),
                "drawn_at": view.drawn_at,
            }
            for view in side.views
        ]
        return {
            "frames": frames,
            "actions": side.actions,
            "policy": side.policy,
            "values": side.values,
            "readings": list(side.readings.items()),
            "machine_states": side.machine_states,
            "heat": picture_index(heat),
            "success": side.success,
            "total": side.total,
        }

    heat = _heat_maps(replay)
    heats = heat.pictures if heat else (None, None)
    data = {
        "format": FORMAT,
        "title": title,
        **describe_replay(replay).model_dump(exclude={"step", "heat", "outcomes"}),
        "action_names": replay.action_names,
        "heat_legend": heat.legend if heat else "",
        "into_memory": replay.into_memory,
        "sides": [side_data(replay.control, heats[0]), side_data(replay.treatment, heats[1])],
        "profile": asdict(replay.profile) if replay.profile else None,
        "probed_site": replay.probed_site,
        "pictures": list(pictures),
    }
    # With no "<" in it, no text can end the script element. The page sets it all as text.
    embedded = json.dumps(data).replace("<", "\\u003c")
    return TEMPLATE.read_text(encoding="utf-8").replace('"REPLAY DATA"', embedded)


def _data_url(pixels: np.ndarray) -> str:
    content = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(pixels)).save(content, "png")
    return "data:image/png;base64," + base64.b64encode(content.getvalue()).decode()


class _Heat(NamedTuple):
    pictures: list[np.ndarray]
    """[unit, step, RGB], for the control and the treatment."""
    legend: str
    scale: ScalarMappable


def _heat_maps(replay: Replay) -> _Heat | None:
    """Colours both sides' states or attention on one scale. Of many units it shows a sample."""
    control, treatment = replay.control.heat, replay.treatment.heat
    if control is None or treatment is None:
        return None
    size = control.shape[1]
    units = np.linspace(0, size - 1, min(size, _MOST_UNITS)).round().astype(int)
    both = np.abs(np.concatenate([control, treatment]))
    top = float(np.quantile(both[both > 0], 0.99)) if both.any() else 1.0
    if replay.heat_site == "attention":
        scale = ScalarMappable(Normalize(0, top), "Blues")
        legend = f"Attention over the window, oldest slot at the top; darkest is {top:.2g}"
    else:
        scale = ScalarMappable(Normalize(-top, top), "RdBu_r")
        shown = f"{len(units)} of {size}" if len(units) < size else size
        legend = f"State, {shown} units; blue is −{top:.2g} and red +{top:.2g}"
    pictures = [scale.to_rgba(side.T[units], bytes=True)[..., :3] for side in (control, treatment)]
    return _Heat(pictures, legend, scale)


def still(replay: Replay) -> Figure:
    """Draws one step of the control above the same of the treatment: world, state and policy."""
    marks, heats = describe_replay(replay), _heat_maps(replay)
    figure = Figure(figsize=(style.WIDTH * (1 if heats else 0.6), 2.9), layout="constrained")
    grid = figure.subplots(2, 3, width_ratios=[1.25, 1.5 if heats else 0.01, 0.8])
    sides = {"control": replay.control, "treatment": replay.treatment}
    for row, (name, side) in enumerate(sides.items()):
        world, heat, policy = grid[row]
        step = min(marks.step, len(side.actions) - 1)
        _draw_world(world, side, step)
        world.set_title(f"{name}: {marks.outcomes[row]}", loc="left", weight="bold")
        _draw_heat_map(heat, heats.pictures[row] if heats else None, marks, replay.heat_site)
        _draw_policy(policy, side, step, replay.action_names)
    grid[1][1].set_xlabel("step")
    if heats:
        figure.colorbar(heats.scale, ax=grid[:, 1], fraction=0.04, pad=0.02, shrink=0.6)
    return figure


def _draw_world(panel: Axes, side: Side, step: int) -> None:
    """Draws the rendered task at that step, or else the observation, as a picture or as text."""
    view = side.views[step]
    picture = next(seen for seen in (view.world, view.edited, view.sees) if seen is not None)
    if isinstance(picture, str):
        text = "\n".join(line[:34] for line in picture.splitlines()[:9])
        panel.text(0, 1, text, va="top", family="monospace", size=6)
    else:
        panel.imshow(picture, interpolation="none")
    panel.set_axis_off()


def _draw_heat_map(panel: Axes, picture: np.ndarray | None, marks: Still, site: str) -> None:
    """Draws a side's heat map, with a solid line at the edit and a dashed one at the first action
    that differs."""
    if picture is None:
        panel.set_axis_off()
        return
    panel.imshow(picture, aspect="auto", interpolation="none")
    panel.set(yticks=[], ylabel="window slot" if site == "attention" else "state unit")
    panel.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    panel.grid(visible=False)
    # An edit comes just before its step, and an action within it.
    for step, shift, line in ((marks.edit_step, -0.5, "-"), (marks.first_difference, 0, "--")):
        if step is not None and step < picture.shape[1]:
            panel.axvline(step + shift, color="black", ls=line, lw=0.9)


def _draw_policy(panel: Axes, side: Side, step: int, names: list[str]) -> None:
    """Draws the chosen action and the likeliest others as bars, or else writes the action out."""
    if not (names and side.policy):
        action = names[side.actions[step]] if names else side.actions[step]
        panel.text(0, 1, f"it chooses\n{fill(action, 18, max_lines=6)}", va="top", size=7)
        panel.set_axis_off()
        return
    chosen = np.arange(len(names)) == side.actions[step]
    shares = np.array(side.policy[step])
    priority = shares + chosen  # the chosen action always gets a bar
    top = np.sort(np.argsort(-priority, kind="stable")[:8])
    panel.barh(range(len(top)), shares[top], color=np.where(chosen[top], _CHOSEN, _OTHERS).tolist())
    panel.set_yticks(range(len(top)), [names[action] for action in top], size=7)
    panel.invert_yaxis()
    panel.grid(axis="y", visible=False)
    style.scale_rate(panel, across=True)
