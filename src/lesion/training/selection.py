"""Chooses a run's checkpoint from its validation scores, and from nothing else."""

from typing import Any

from lesion.study.selection import Selection

Scores = dict[str, Any]


def rule_for(selection: Selection, validation: list[Scores]) -> list[str]:
    """The scores to compare, in order. Without cues, success stands in for `smin`."""
    known = {key for row in validation for key, value in row.items() if value is not None}
    wanted = ["success" if key == "smin" and key not in known else key for key in selection.by]
    return [*dict.fromkeys(key for key in wanted if key in known), "steps"]


def select(validation: list[Scores], rule: list[str]) -> dict[str, Scores]:
    """The best checkpoint, with the untrained one and the first trained one as controls."""
    return {
        "selected": max(validation, key=lambda row: [row[key] or 0 for key in rule]),
        "initial": validation[0],
        "early": validation[min(1, len(validation) - 1)],
    }
