"""Resizes a network to a number of parameters, for an agent that must `match` another's size."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

from lesion.agents.config import NetworkConfig
from lesion.agents.hollow import hollow_network
from lesion.errors import LesionError

TOLERANCE = 0.02
"""The largest relative difference from the target count that is accepted."""
_WIDTHS = range(1, 8193)


def parameter_count(config: NetworkConfig) -> int:
    """The number of parameters of the network that `config` describes."""
    return hollow_network(config).parameter_count()


def matched_to(config: NetworkConfig, other: NetworkConfig, times: float) -> NetworkConfig:
    """`config` resized to `times` the parameter count of `other`."""
    return matched(config, round(times * parameter_count(other)))


def matched(config: NetworkConfig, target: int) -> NetworkConfig:
    """`config` with about `target` parameters: the nearest width, then the heads' width."""
    coarse = _nearest(lambda width: replace(config, width=width, head_width=width), target)
    fine = _nearest(lambda width: replace(coarse, head_width=width), target)
    if abs(parameter_count(fine) / target - 1) > TOLERANCE:
        raise LesionError(
            f"no {config.memory} agent has {target:,} parameters to within {TOLERANCE:.0%}; "
            "widen the agent that it should match."
        )
    return fine


def _nearest(sized: Callable[[int], NetworkConfig], target: int) -> NetworkConfig:
    """The config `sized(width)` whose parameter count is nearest to `target`, by bisection."""
    top = 2
    while top < len(_WIDTHS) and parameter_count(sized(top)) < target:
        top *= 2
    index = bisect_left(_WIDTHS, target, hi=top - 1, key=lambda w: parameter_count(sized(w)))
    candidates = [sized(width) for width in _WIDTHS[max(0, index - 1) : index + 1]]
    return min(candidates, key=lambda candidate: abs(parameter_count(candidate) - target))
