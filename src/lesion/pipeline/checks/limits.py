"""Limits, far above real use, that turn a slip of the finger into an error and not a hang."""

from collections.abc import Iterator
from typing import Any

from lesion.errors import Keys, SettingError
from lesion.study.agents import AgentSettings
from lesion.study.conditions import levels
from lesion.study.fields import Options, blame
from lesion.study.model import Study
from lesion.study.training import Training

MAX_JOBS = 20_000
MAX_EXPERIMENTS = 50_000
MAX_EPISODES = 100_000
MAX_ROWS = 5_000_000
"""The most rows of episodes.parquet in one job's memory: one run's, or one level's over all
runs."""
MAX_OPTION = 100_000
_NETWORK = {"width": 8192, "layers": 100}  # the limits on an agent's settings of these names
_JOBS_A_RUN = 4  # train, hash, select and control


def check_size(study: Study, pilots: int) -> None:
    """Raises for too many jobs or episodes."""
    runs = len(study.seeds)
    test = len(range(*study.splits.test))
    jobs = pilots + _JOBS_A_RUN * runs * len(study.subjects())
    what = "jobs before any experiment, with the seeds, variants, sweeps and pilots"
    _refuse_above(MAX_JOBS, jobs, ("agents",), what)
    for name in ("validation", "test"):
        episodes = len(range(*getattr(study.splits, name)))
        _refuse_above(MAX_EPISODES, episodes, ("splits", name), "episodes")
    _refuse_above(MAX_ROWS, runs * test, ("splits", "test"), "episodes over all runs")
    count = 0
    for name, condition in (study.conditions or {}).items():
        with blame("conditions", name):
            count += len(levels(condition))
        _refuse_above(MAX_ROWS, count * test, ("conditions",), "test episodes a run")


def check_jobs(experiments: int) -> None:
    """Raises for too many jobs that play a condition or an analysis."""
    what = "jobs, at one for each condition or analysis of each run"
    _refuse_above(MAX_EXPERIMENTS, experiments, ("conditions",), what)


def check_agent_size(agent: AgentSettings, training: Training, name: str) -> None:
    """Raises for too large a network or update."""
    episodes = max(span.settings.episodes for span in training.spans())
    place = ("agents", name) if "episodes" in agent.training else ()
    _refuse_above(MAX_EPISODES, episodes, (*place, "training", "episodes"), "episodes")
    for key, limit in _NETWORK.items():
        size = getattr(agent, key, 0)
        if isinstance(size, int) and size > limit:
            cause = f"is {min(size, 1e300):.6g}; the limit is {limit:,}."
            raise SettingError(("agents", name, key), cause)
    check_options(agent.model_dump(exclude={"training", "options", "tune"}), ("agents", name))


def check_options(options: Options, keys: Keys) -> None:
    """Raises for a huge number among the options of a built-in task or network, from which arrays
    are laid out."""
    for key, value in options.items():
        for number in _numbers(value):
            if abs(number) > MAX_OPTION:
                raise SettingError((*keys, key), f"is {number:.6g}; the limit is {MAX_OPTION:,}.")


def _refuse_above(limit: int, count: int, keys: Keys, what: str) -> None:
    if count > limit:
        raise SettingError(keys, f"this makes {count:,} {what}; the limit is {limit:,}.")


def _numbers(value: Any) -> Iterator[float]:
    """Yields the numbers in nested options, cut to what a float can hold."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _numbers(item)
    elif isinstance(value, int | float) and value == value:  # NaN has a message of its own
        yield max(-1e300, min(value, 1e300))
