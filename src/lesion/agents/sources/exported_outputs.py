"""Works out which outputs of an exported policy are its action, its logits and its value."""

import re
from dataclasses import dataclass

import numpy as np

from lesion.agents.sources.exported import UNDER_OPTIONS
from lesion.errors import LesionError
from lesion.tasks.actions import Actions

_SUM_ERROR = 0.02  # how far from 1 probabilities in bfloat16 may sum
_NOT_AN_ACTION = "std|sigma|log_?prob|entropy|value|critic"  # outputs that may be as wide as one


@dataclass(frozen=True)
class OutputNames:
    """The names of a file's outputs, or None where it has none. It has an action or logits."""

    action: str | None
    logits: str | None
    value: str | None
    probabilities: bool
    """Whether the output `logits` really holds probabilities."""
    caveats: tuple[str, ...]


def name_outputs(
    samples: dict[str, np.ndarray], actions: Actions, stated: str | int | None, sampled: bool
) -> OutputNames:
    """Identifies the outputs by their sizes and names. `samples` has [trial, value] for each, and
    `stated` is the user's option `action`. The caller puts the file's name before an error."""
    roles = {}
    for name, values in samples.items():
        if role := _role(name, values, actions, stated):
            roles[name] = role
    candidates = _candidates(samples, roles, actions, stated)
    ranks = {name: _rank(name, roles[name], sampled) for name in candidates}
    chosen = max(candidates, key=ranks.__getitem__)
    caveats: tuple[str, ...] = ()
    if list(ranks.values()).count(ranks[chosen]) > 1:
        caveats = (
            f"its outputs {', '.join(candidates)} all fit the actions, and {chosen} was taken. To "
            f"confirm that, give action {UNDER_OPTIONS}.",
        )

    if roles[chosen] == "action":
        action = chosen
        logits = next((name for name in roles if _is_named_logits(name, roles[name])), None)
    else:
        action, logits = None, chosen
    scalars = [name for name, values in samples.items() if values.shape[1] == 1 and name != chosen]
    value = next((name for name in scalars if re.search("value|critic", name, re.IGNORECASE)), None)
    probabilities = logits is not None and _are_probabilities(samples[logits], actions)
    return OutputNames(action, logits, value, probabilities, caveats)


def _role(name: str, values: np.ndarray, actions: Actions, stated: str | int | None) -> str | None:
    """What an output of this width and type could be: "action", "logits" or None."""
    width = values.shape[1]
    is_float = values.dtype.kind == "f"
    if not actions.counts:
        return "action" if is_float and width == actions.size else None
    if width == len(actions.counts) and (not is_float or "action" in name or name == stated):
        return "action" if (values % 1 == 0).all() else None
    return "logits" if is_float and width == actions.size else None


def _candidates(
    samples: dict[str, np.ndarray],
    roles: dict[str, str],
    actions: Actions,
    stated: str | int | None,
) -> list[str]:
    """The outputs that fit the actions; or only the `stated` one. Raises if none fits."""
    if isinstance(stated, int) and 0 <= stated < len(samples):
        stated = list(samples)[stated]
    candidates = [name for name in roles if stated is None or name == str(stated)]
    if not candidates:
        listing = ", ".join(f"{name} ({x.shape[1]} {x.dtype})" for name, x in samples.items())
        which = "none" if stated is None else f"'{stated}' is not one that"
        raise LesionError(
            f"gives {listing}, and {which} fits the actions, {actions.space}. Name the "
            "environment that it was trained on, or give the agent an adapter"
        )
    return candidates


def _rank(name: str, role: str, sampled: bool) -> tuple[bool, ...]:
    """A sort key for how strongly an output's name suggests that it is the one to act on. Higher is
    likelier."""
    plausible = not re.search(_NOT_AN_ACTION, name, re.IGNORECASE)
    named_as_action = bool(re.search("action|logit", name, re.IGNORECASE))
    suits_sampling = ("deterministic" in name) != sampled
    return (
        plausible,
        named_as_action,
        _is_named_logits(name, role),
        named_as_action and suits_sampling,
    )


def _is_named_logits(name: str, role: str) -> bool:
    return role == "logits" and "logit" in name.lower()


def _are_probabilities(values: np.ndarray, actions: Actions) -> bool:
    table = values.astype(float)
    totals = np.array([part.sum(axis=1) for part in actions.parts(table)])
    return bool((table >= 0).all() and np.allclose(totals, 1, atol=_SUM_ERROR))
