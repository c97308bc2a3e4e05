"""The experiments that run without being asked for."""

from lesion.tasks.base import Task
from lesion.tasks.parts import remembered_parts, seen_parts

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
# These join it if the study has no `conditions` either: for agents with a state, and without.
OF_MEMORY: Entries = {name: {"do": name} for name in ("profile", "variables", "units")}
OF_LAYERS: Entries = {"layers": {"do": "layers", "stateless_only": True}}
REMEMBERS = "remembers"


def standard_conditions(task: Task) -> Entries:
    """These stand in for a `conditions` section. Only `opposite` needs any label."""
    return {
        "reset": {"do": "reset", "at": ["25%", "50%", "75%"]},
        "wiped": {"do": "reset", "every": [2**power for power in range(9)]},
        "donor": {"do": "patch", "donor": "any", "during": "all"},
        "noise": {"do": "noise", "at": "50%", "sigma": [0, 0.5, 1, 2], "scaled": True},
        "opposite": {"do": "patch", "donor": "twin", "at": "decision"},
        "occlude": {"do": "occlude", "during": "all", **seen_parts(task)},
        "swap": {"do": "swap", "during": "all", **seen_parts(task)},
        REMEMBERS: {"do": "swap", "during": "all", "into": "memory", **remembered_parts(task)},
    }


def uses_name(analysis: str) -> str:
    """That of the condition which tests the use of what a `variables` analysis finds."""
    return f"{analysis}-uses"


def uses_condition(variables: list[str], site: str) -> dict[str, object]:
    """That condition."""
    sweep = {"variable": variables, "along": ["strongest", "probe", "random"]}
    return {"do": "subspace", "during": "all", "site": site, **sweep}
