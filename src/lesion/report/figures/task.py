"""The picture of the task."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from lesion.report.figures.style import Drawn, panels
from lesion.report.results import Results


def draw(results: Results) -> Iterator[Drawn]:
    pictures = results.audit["pictures"]
    if not pictures:
        return
    frames = [np.array(Image.open(results.files["audit"] / one["file"])) for one in pictures]
    height = min(2.0, 2.1 * frames[0].shape[0] / frames[0].shape[1])
    figure, axes = panels(len(pictures), 3, height)
    for panel, picture, frame in zip(axes, pictures, frames, strict=True):
        panel.imshow(frame, interpolation="none")
        panel.set_title(f"step {picture['step']}{': the decision' * picture['decision']}")
        panel.set_axis_off()
    yield Drawn("task", "task", figure, {})
