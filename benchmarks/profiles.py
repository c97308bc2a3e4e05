"""What the memory profile costs: `python benchmarks/profiles.py`. See docs/speed.md.

It exits 1 if the profile takes as long as five plain conditions, or if its time or memory grows
more than linearly at ten times the steps.
"""

import os
import sys
import time
import tracemalloc
from collections.abc import Callable

os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

import torch

from lesion.agents.actor_critic import Network
from lesion.agents.config import NetworkConfig
from lesion.agents.network_agent import NetworkAgent
from lesion.experiments.lab import Lab
from lesion.experiments.runner import ExperimentRunner
from lesion.study.agents import AgentSettings
from lesion.study.conditions import AnalysisEntry, Condition
from lesion.study.task import TaskSettings
from lesion.tasks.base import Task

# Each with its episodes, and the option that sets their length.
TASKS = {
    "Pendulum-v1": (128, "max_episode_steps"),
    "popgym-RepeatPreviousEasy-v0": (200, None),
    "lesion/Seal-v0": (1000, "delay"),
}
STEPS, NOISE = 200, 1.1  # a timing may be off by this factor


def untrained_gru(_: str, task: Task) -> NetworkAgent:
    torch.manual_seed(0)
    return NetworkAgent(Network(NetworkConfig.of(AgentSettings(memory="gru"), task)), task)


def seconds(work: Callable[[], object]) -> float:
    """The least of three, in CPU time."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def measure(task_id: str, episodes: int, options: dict[str, int]) -> tuple[float, float, float]:
    """Seconds of a reset at every step, and of the profile; and the profile's megabytes."""
    splits = {"validation": range(episodes), "test": range(10**5, 10**5 + episodes)}
    lab = Lab(untrained_gru, TaskSettings(id=task_id, options=options), splits, 0, sampled=True)
    runner = ExperimentRunner(lab, lambda _: None)
    plain = seconds(lambda: runner.run_condition("it", Condition(do="reset", during="all")))
    profile = seconds(lambda: runner.run_analysis("profile", AnalysisEntry(do="profile")))
    assert not runner.levels[-1].unavailable or len(runner.levels) > 10, runner.levels[-1]
    tracemalloc.start()
    runner.run_analysis("profile", AnalysisEntry(do="profile"))
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    steps = lab.test.control.length.sum()
    print(f"| {task_id} | {steps:,} | {profile:.2f} | {profile / plain:.1f} | {peak:.0f} |")
    return plain, profile, peak


def main() -> int:
    print("| Task | Steps | Profile, s | In plain conditions | MB |\n|---|---|---|---|---|")
    met = True
    for task_id, (episodes, option) in TASKS.items():
        steps = STEPS // 4 if option == "delay" else STEPS
        small = measure(task_id, episodes, {option: steps} if option else {})
        large = measure(
            task_id, *((episodes, {option: 10 * steps}) if option else (10 * episodes, {}))
        )
        met &= all(profile < 5 * plain for plain, profile, _ in (small, large))
        met &= large[1] < 10 * NOISE * small[1] and large[2] < 10 * NOISE * small[2]
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
