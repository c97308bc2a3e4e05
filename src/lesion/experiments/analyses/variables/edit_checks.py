"""Checks the two edits of a variable's subspace, by fitting probes anew to the edited site: is the
variable gone after either edit, and are the other variables still there after both?

Both edits give the variable another episode's value. That along `means` moves the site as its mean
moves with the variable; that along `probe` is the least move that changes a probe's reading.
"""

from collections.abc import Iterator

import numpy as np

from lesion import chance
from lesion.experiments.analyses.variables.metrics import KEPT, LEFT, PROBE_SIZE
from lesion.experiments.analyses.variables.problem import Columns, ProbeInputs, Problem
from lesion.experiments.analysis import Measure
from lesion.methods.subspaces import Along, Subspaces

# Noise added to the site, in each unit's standard deviations. Without it, probes would read the
# variable from the edit's own error.
_JITTER = 0.3


def check_edits(
    name: str, inputs: ProbeInputs, problems: dict[str, Problem], subspaces: Subspaces
) -> Iterator[Measure]:
    """Yields the edits' relative size, what is left of the variable `name` after the stronger edit,
    and the least that either edit keeps of another variable."""
    level, problem = {"variable": name}, problems[name]

    def move(along: Along) -> Columns:
        return Columns(
            subspaces.move(name, along, inputs.site.validation, inputs.shuffled.validation),
            subspaces.move(name, along, inputs.site.test, inputs.shuffled.test),
        )

    by_means, by_probe = move("means"), move("probe")
    probe_norms = np.linalg.norm(by_probe.test[problem.test_rows], axis=1)
    means_norms = np.linalg.norm(by_means.test[problem.test_rows], axis=1)
    yield problem.ratio(level, PROBE_SIZE, probe_norms, means_norms)

    generator = chance.generator("jitter")
    jitter = Columns(*(_JITTER * generator.normal(size=split.shape) for split in by_probe))

    def jittered(values: Columns, by: Columns | None = None) -> Columns:
        moves = jitter if by is None else map(np.add, by, jitter)
        return Columns(*map(subspaces.apply, values, moves))

    intact = jittered(inputs.site)
    edited = [jittered(inputs.site, by_means), jittered(inputs.site, by_probe)]
    other_variables = [
        Columns(*map(np.nan_to_num, other.targets))
        for other in problems.values()
        if other is not problem
    ]

    def error_given(site: Columns) -> np.ndarray:
        return problem.squared_error(name, problem.residuals(site, *other_variables))

    shuffled_error, intact_error = error_given(jittered(inputs.shuffled)), error_given(intact)
    if shuffled_error.sum() > intact_error.sum():
        edited_error = max(map(error_given, edited), key=np.sum)
        left, before = shuffled_error - edited_error, shuffled_error - intact_error
        yield problem.ratio(level, LEFT, left, before)

    kept = []
    for other in subspaces.columns:
        if other == name or not problems[other].is_solvable(other):
            continue
        before = _explained(problems[other], other, intact)
        if before.sum() > 0:
            for site in edited:
                after = _explained(problems[other], other, site)
                kept.append(problems[other].ratio(level, KEPT, after, before))
    if kept:
        yield min(kept, key=lambda measure: measure.value)


def _explained(problem: Problem, name: str, site: Columns) -> np.ndarray:
    """Returns the part of a variable's variance [row] that a linear probe reads from the site."""
    error = problem.squared_error(name, problem.residuals(site, linear=True))
    return problem.variance(name) - error
