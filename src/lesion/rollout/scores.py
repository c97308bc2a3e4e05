"""The summary scores of a set of episodes."""

import numpy as np

from lesion.rollout.trace import Trace


def scores(trace: Trace) -> dict[str, float | None]:
    """`smin` is the success rate of the worst cue; None stands for what the task cannot tell."""
    found: dict[str, float | None] = {"success": None, "smin": None}
    if trace.success is not None:
        found["success"] = float(trace.success.mean())
        cues = np.array([str(cue) for cue in trace.cues])
        if any(cue is not None for cue in trace.cues):
            found["smin"] = min(float(trace.success[cues == cue].mean()) for cue in set(cues))
    return {**found, "return": float(trace.returns.mean())}
