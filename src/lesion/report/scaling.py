"""Tells how each run's observations, rewards and actions were scaled, from the run's own record.

Finished training outlives an upgrade, so today's default says nothing of the runs at hand.

That record is the run's lock. Its `units` are the scales that were measured in random play.
"""

from collections import defaultdict
from collections.abc import Iterator

from lesion.results.study import Results
from lesion.results.wording import code, listing
from lesion.study.model import Study
from lesion.training.selection import Lock


def protocol(study: Study, results: Results) -> Iterator[str]:
    """Yields a sentence for each way of scaling, with the agents or runs that were trained so."""
    trained: dict[str, list[str]] = defaultdict(list)
    for name, subject in study.subjects().items():
        if not subject.agent.trained:
            continue
        ways: dict[str, list[str]] = defaultdict(list)
        for seed, lock in results.locks[name].items():
            ways[_scaling_text(lock, subject.training.normalize)].append(seed)
        for way, seeds in ways.items():
            trained[way].append(code(name) if len(ways) == 1 else f"{code(name)} ({_runs(seeds)})")
    for way, agents in trained.items():
        yield f"In the training of {listing(agents)}, {way}."
    locks = (lock for runs in results.locks.values() for lock in runs.values())
    if steps := max((lock.units.steps for lock in locks if lock.units), default=0):
        yield f"Measuring those units took up to {steps:,} further steps of random play a run."


def _scaling_text(lock: Lock, written: bool | None) -> str:
    """Describes a run's scaling. `written` is the study's `training.normalize`."""
    if lock.units:
        text = "Box observations and the critic's targets were standardised from the start"
        if isinstance(lock.units.action_radius, list):
            text += f", actions began within {_action_range(lock.units.action_radius)}"
        if any(lock.units.reward_offsets):
            text += ", the rewards' constant part was left out, also of the critic's values"
        return text
    if lock.tuned.get("training.normalize", written):
        return (
            "Box observations other than pictures, and the critic's targets, were standardised "
            "by running statistics"
        )
    text = "observations and rewards were not standardised"
    return f"{text}, and only pictures were divided by 255" if lock.plain_bytes else text


def _action_range(radii: list[float]) -> str:
    """Words the range in which actions began, from its radii as multiples of the Box's range."""
    ends = sorted({min(radii), max(radii)})
    factors = " to ".join(f"1/{1 / end:,.0f}" if end < 1 else f"{end:,.0f}" for end in ends)
    return f"{factors} times the Box's range (±1 where it has no bounds)"


def _runs(seeds: list[str]) -> str:
    return f"{'runs' if len(seeds) > 1 else 'run'} {listing(seeds)}"
