"""The experiments that run without being asked for."""

from collections.abc import Mapping
from itertools import pairwise

from lesion.tasks.spaces import OBSERVATION, Space, parts_of

RESET, SAME, OTHER, PROBE = "verdict-reset", "verdict-same", "verdict-other", "verdict-probe"
TWIN, YOKED, STORAGE = "verdict-twin", "verdict-yoked", "verdict-storage"
ALWAYS_SAME, ALWAYS_OTHER = "verdict-always-same", "verdict-always-other"
_CUE_USE = "lesion.experiments.interventions.cue_use"
Entries = dict[str, dict[str, object]]

# Every study runs these: the verdicts are computed from them.
VERDICT_CONDITIONS: Entries = {
    RESET: {"do": "reset", "during": "all"},
    SAME: {"do": "patch", "donor": "same", "at": "decision"},
    OTHER: {"do": "patch", "donor": "other", "at": "decision"},
    TWIN: {"do": f"{_CUE_USE}:TwinState", "during": "all"},
    YOKED: {"do": f"{_CUE_USE}:YokedState", "during": "all"},
    ALWAYS_SAME: {"do": f"{_CUE_USE}:MatchedState", "cue": "same", "during": "all"},
    ALWAYS_OTHER: {"do": f"{_CUE_USE}:MatchedState", "cue": "other", "during": "all"},
}
VERDICT_ANALYSES: Entries = {
    PROBE: {"do": "probe", "at": "decision", "baselines": False},
    STORAGE: {"do": "lesion.experiments.analyses.probe:CueStorage"},
}

# This stands in for an `analyses` section that a study leaves out.
STANDARD_ANALYSES: Entries = {"probes": {"do": "probe"}}
_MOST_CHANNELS, _SLICES = 6, 4


def standard_conditions(space: Space) -> Entries:
    """These stand in for a `conditions` section. Only `opposite` needs any label."""
    return {
        "reset": {"do": "reset", "at": ["25%", "50%", "75%"]},
        "wiped": {"do": "reset", "every": [2**power for power in range(9)]},
        "donor": {"do": "patch", "donor": "any", "during": "all"},
        "noise": {"do": "noise", "at": "50%", "sigma": [0, 0.5, 1, 2], "scaled": True},
        "opposite": {"do": "patch", "donor": "twin", "at": "decision"},
        "occlude": {"do": "occlude", "during": "all", **_pieces(space)},
        "swap": {"do": "swap", "during": "all", **_pieces(space)},
    }


def _pieces(space: Space) -> Mapping[str, object]:
    """A sweep over the observation: its keys, its few channels, or else quarters of it."""
    parts = parts_of(space)
    if OBSERVATION not in parts:
        return {"key": [name.partition(".")[2] for name in parts]}
    shape = space.shape or (1,)
    if 1 < shape[-1] <= _MOST_CHANNELS:
        return {"channel": list(range(shape[-1]))}
    count = min(_SLICES, shape[0])
    ends = [shape[0] * i // count for i in range(count + 1)]
    return {"slice": [f"{a}:{b}" for a, b in pairwise(ends)]} if count > 1 else {}
