"""Tells how each run's observations, rewards and actions were scaled, from the run's own record.

Finished training outlives an upgrade, so today's default says nothing of the runs at hand.
"""

from collections import defaultdict
from collections.abc import Iterator

from lesion.results.study import Results
from lesion.results.wording import code, listing
from lesion.study.model import Study
from lesion.training.selection import Lock


def protocol(study: Study, results: Results) -> Iterator[str]:
    """For the methods: a sentence for each way."""
    who: dict[str, list[str]] = defaultdict(list)
    for name, subject in study.subjects().items():
        if not subject.agent.trained:
            continue
        ways: dict[str, list[str]] = defaultdict(list)
        for seed, lock in results.locks[name].items():
            ways[_way(lock, subject.training.normalize)].append(seed)
        for way, seeds in ways.items():
            who[way].append(code(name) if len(ways) == 1 else f"{code(name)} ({_runs(seeds)})")
    for way, agents in who.items():
        yield f"In the training of {listing(agents)}, {way}."
    locks = (lock for runs in results.locks.values() for lock in runs.values())
    if steps := max((lock.units.steps for lock in locks if lock.units), default=0):
        yield f"Measuring those units took up to {steps:,} further steps of random play a run."


def _way(lock: Lock, written: bool | None) -> str:
    if lock.units:
        text = "Box observations and the critic's targets were standardised from the start"
        if isinstance(radii := lock.units.action_radius, list):
            text += f", actions began within {_action_range(radii)}"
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
    ends = sorted({min(radii), max(radii)})
    factors = " to ".join(f"1/{1 / one:,.0f}" if one < 1 else f"{one:,.0f}" for one in ends)
    return f"{factors} times the Box's range (±1 where it has no bounds)"


def _runs(seeds: list[str]) -> str:
    return f"{'runs' if seeds[1:] else 'run'} {listing(seeds)}"
