"""The replay as one HTML file that needs no network."""

import base64
import io
import json
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lesion.experiments.replay.recording import Recording, Side
from lesion.provenance.files import FORMAT
from lesion.report.replay.heat import heat_maps
from lesion.rollout.trace import NEVER

TEMPLATE = Path(__file__).parents[1] / "templates" / "replay.html"


def facts(recording: Recording) -> dict[str, Any]:
    """What names the episode, and the steps to mark."""
    row = recording.row
    steps = {
        key: None if row[key] == NEVER else int(row[key])
        for key in ("edit_step", "first_difference")
    }
    names = {key: str(row[key]) for key in ("agent", "run", "condition", "level", "episode")}
    return {**names, "cue": row["cue"] if isinstance(row["cue"], str) else None, **steps}


def page(recording: Recording, title: str) -> str:
    pictures: dict[str, int] = {}

    def picture(pixels: np.ndarray | None) -> int | None:
        """Its place in the page's list, which holds each distinct picture once."""
        return None if pixels is None else pictures.setdefault(_data_url(pixels), len(pictures))

    def side(one: Side, heat: np.ndarray | None) -> dict[str, Any]:
        frames = [
            {
                "world": picture(view.world),
                "sees": view.sees if isinstance(view.sees, str) else picture(view.sees),
                "map": picture(view.map),
            }
            for view in one.views
        ]
        outcome = {"success": one.success, "total": one.total}
        return {
            "frames": frames,
            "actions": one.actions,
            "policy": one.policy,
            "heat": picture(heat),
            **outcome,
        }

    heats, legend = heat_maps(recording) or ((None, None), "")
    data = {
        "format": FORMAT,
        "title": title,
        **facts(recording),
        "action_names": recording.action_names,
        "heat_legend": legend,
        "sides": [side(recording.control, heats[0]), side(recording.treatment, heats[1])],
        "pictures": list(pictures),
    }
    # With no "<" in it, no text can end the script element. The page sets it all as text.
    embedded = json.dumps(data).replace("<", "\\u003c")
    return TEMPLATE.read_text(encoding="utf-8").replace('"REPLAY DATA"', embedded)


def _data_url(pixels: np.ndarray) -> str:
    content = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(pixels)).save(content, "png")
    return "data:image/png;base64," + base64.b64encode(content.getvalue()).decode()
