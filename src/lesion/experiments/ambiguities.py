"""Refuses an outside agent whose score depends on something that its files leave open."""

from copy import copy
from dataclasses import replace

import numpy as np

from lesion.agents.sources.exported import UNDER_OPTIONS
from lesion.errors import LesionError
from lesion.experiments.lab import Lab


def check_score_is_settled(lab: Lab) -> None:
    """Raises an error if the score depends on which step's success counts, or on whether the action
    mask is applied, and the study does not say."""
    if lab.agent.from_outside and lab.task.success_is_ambiguous:
        _check_success(lab)
    if lab.agent.mask_unknown and lab.task.has_advisory_mask:
        _check_mask(lab)


def _check_success(lab: Lab) -> None:
    """Raises an error if some episodes have success at an earlier step but not at the last."""
    success, lost = lab.test.control.success, lab.test.control.success_lost
    if success is not None and lost is not None:
        raise LesionError(
            f"{(success | lost).mean():.0%} of the episodes have success at some step, but "
            f"{success.mean():.0%} at the last step, and benchmarks differ in which they count. "
            "Give task.success: any or last (for lesion examine, --success)."
        )


def _check_mask(lab: Lab) -> None:
    """Plays the test episodes without the action mask, and raises an error if the score changes."""
    split, masked = lab.test, lab.test.control
    agent = copy(split.runner.agent)
    agent.heeds_mask = False
    try:
        free = replace(split.runner, agent=agent).play(split.schedule)
    except LesionError:  # the environment takes no illegal action, so training had the mask too
        return
    same_success = masked.scores().success == free.scores().success
    if not (same_success and np.allclose(masked.returns, free.returns)):
        raise LesionError(
            f"the agent's mean return is {masked.returns.mean():.4g} if the task's action mask "
            f"overrules its choices, and {free.returns.mean():.4g} if not. Its file does not say "
            f"whether it was trained with the mask: give mask: true or false {UNDER_OPTIONS}."
        )
