"""Times the control of a Flax GRU on gymnax's CartPole, as a gymnax task and behind a Gymnasium
wrapper. It also counts JAX's compilations in each job of a whole study of that agent."""

import json
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from statistics import median
from typing import Any

import gymnasium
import gymnax
import jax
import numpy as np
from flax.serialization import to_bytes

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


ENV, PARAMS = batched()


class Single(gymnasium.Env):
    """A lean wrapper: one jitted call a step, compiled once for all instances. gymnax's own takes
    several times as long."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (4,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[np.ndarray, dict]:
        self.key, self.time = jax.random.PRNGKey(seed), 0
        observation, self.state = ENV.reset(jax.random.fold_in(self.key, 0), PARAMS)
        return np.asarray(observation), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.time += 1
        observation, self.state, reward, done = _step(self.key, self.time, self.state, action)
        return np.asarray(observation), float(reward), bool(done), False, {}


@jax.jit
def _step(key: jax.Array, time: int, state: Any, action: int) -> tuple[Any, ...]:
    return ENV.step(jax.random.fold_in(key, time), state, action, PARAMS)[:4]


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
        print(f"{job.label}: {counts[job.label]} compilations", flush=True)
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
    print(f"ratio: {ratio:.0f}", flush=True)
    counts = compilations_by_job(weights)
    sys.exit(ratio < LEAST_RATIO or max(counts.values()) > MOST_COMPILATIONS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main()
