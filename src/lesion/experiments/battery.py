"""The experiments that run without being asked for."""

from typing import Any

RESET, SAME, OTHER, PROBE = "verdict-reset", "verdict-same", "verdict-other", "verdict-probe"
Entries = dict[str, dict[str, Any]]

# Every study runs these: the verdicts are computed from them.
VERDICT_CONDITIONS: Entries = {
    RESET: {"do": "reset", "during": "all"},
    SAME: {"do": "patch", "donor": "same", "at": "decision"},
    OTHER: {"do": "patch", "donor": "other", "at": "decision"},
}
VERDICT_ANALYSES: Entries = {PROBE: {"do": "probe", "at": "decision", "baselines": False}}

# These stand in for a `conditions` or `analyses` section that a study leaves out.
STANDARD_CONDITIONS: Entries = {
    "reset": {"do": "reset", "at": ["25%", "50%", "75%"]},
    "noise": {"do": "noise", "at": "50%", "sigma": [0, 0.5, 1, 2], "scaled": True},
    "opposite": {"do": "patch", "donor": "twin", "at": "decision"},
}
STANDARD_ANALYSES: Entries = {"probes": {"do": "probe"}}
