"""Times the control of a Flax GRU on gymnax's CartPole: as a gymnax task, and behind gymnax's single
Gymnasium wrapper. It also counts JAX's compilations in each job of a whole study of that agent."""

import json
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from statistics import median
from typing import Any

import gymnax
import jax
import numpy as np
from flax.serialization import to_bytes
from gymnax.wrappers.gym import GymnaxToGymWrapper

from lesion.agents.sources.adapter import AdapterAgent
from lesion.pipeline.engine import run_inline
from lesion.pipeline.plan import Plan
from lesion.rollout.runner import Runner, Schedule
from lesion.study.task import TaskSettings
from lesion.tasks.make import make_task

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
EPISODES, SINGLE_EPISODES, REPEATS = 1000, 128, 3
LEAST_RATIO, MOST_COMPILATIONS = 30, 10


def batched() -> tuple[Any, Any]:
    return gymnax.make("CartPole-v1")


class Single(GymnaxToGymWrapper):
    """All instances share one environment object, so that JAX compiles it only once."""

    shared = batched()

    def __init__(self) -> None:
        super().__init__(*self.shared)
        self.spaces = super().observation_space, super().action_space

    observation_space = property(lambda self: self.spaces[0])
    action_space = property(lambda self: self.spaces[1])


def steps_a_second(runner: Runner, episodes: int) -> float:
    start = time.perf_counter()
    trace = runner.play(Schedule.balanced(runner.task, range(episodes)))
    return trace.length.sum() / (time.perf_counter() - start)


def compilations_by_job(weights: Path) -> dict[str, int]:
    """Runs each job of the standard battery with JAX's caches emptied, as in a new process."""
    study = {
        "task": {"id": "simulators:batched"},
        "splits": {"validation": [100000, 100100], "test": [200000, 200256]},
        "agents": {"gru": {"adapter": "flax_adapter:build", "load": weights.name}},
    }
    Path("config/studies").mkdir(parents=True)
    Path("config/config.yaml").write_text("preset: quick\nstudies: [it]\n")
    Path("config/studies/it.yaml").write_text(json.dumps(study))
    events, counts = [], {}
    jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
    for job in Plan({}).graph.jobs.values():
        if job.rule == "statistics":
            break
        jax.clear_caches()
        events.clear()
        run_inline(job, Path(), Path())
        counts[job.label] = sum(name.endswith("backend_compile_duration") for name in events)
    return counts


def main() -> None:
    from flax_ppo import train

    *_, (_, params, _) = train(*batched(), seed=0, updates=60)
    weights = Path("gru.msgpack")
    weights.write_bytes(to_bytes(params))
    sizes = {"batched": EPISODES, "Single": SINGLE_EPISODES}
    speeds: dict[str, list[float]] = {name: [] for name in sizes}
    runners = {}
    for name in sizes:
        task = make_task(TaskSettings(id=f"simulators:{name}"))
        runners[name] = Runner(task, AdapterAgent("flax_adapter:build", task, str(weights)), 500)
        steps_a_second(runners[name], 2)  # compiles
    for _ in range(REPEATS):
        for name, episodes in sizes.items():
            speeds[name].append(steps_a_second(runners[name], episodes))
    for name, each in speeds.items():
        print(f"{name}: {median(each):,.0f} steps a second {np.round(sorted(each))}")
    ratio = median(speeds["batched"]) / median(speeds["Single"])
    counts = compilations_by_job(weights)
    print(f"ratio: {ratio:.0f}\ncompilations: {counts}")
    sys.exit(ratio < LEAST_RATIO or max(counts.values()) > MOST_COMPILATIONS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main()
