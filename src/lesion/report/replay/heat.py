"""The heat maps of a replay, on one scale for both sides."""

import numpy as np
from matplotlib import colormaps

from lesion.experiments.replay.recording import Recording

_MOST_UNITS = 256


def heat_maps(recording: Recording) -> tuple[list[np.ndarray], str] | None:
    """A picture [unit, step, RGB] for the control and one for the treatment, and their legend."""
    control, treatment = recording.control.heat, recording.treatment.heat
    if control is None or treatment is None:
        return None
    units = np.unique(np.linspace(0, control.shape[1] - 1, _MOST_UNITS).round().astype(int))
    units = np.arange(control.shape[1]) if control.shape[1] <= _MOST_UNITS else units
    both = np.abs(np.concatenate([control, treatment]))
    top = float(np.quantile(both[both > 0], 0.99)) if both.any() else 1.0
    if recording.heat_site == "attention":
        colours = [
            colormaps["Blues"](side.T[units] / top, bytes=True) for side in (control, treatment)
        ]
        legend = f"Attention over the window, oldest slot at the top; darkest is {top:.2g}"
    else:
        colours = [
            colormaps["RdBu_r"](0.5 + side.T[units] / (2 * top), bytes=True)
            for side in (control, treatment)
        ]
        shown = f"{len(units)} of " * (len(units) < control.shape[1])
        legend = f"State, {shown}{control.shape[1]} units; blue is −{top:.2g} and red +{top:.2g}"
    return [picture[..., :3] for picture in colours], legend
