"""The pairs of `make bench`. Each function does both sides once, and returns their CPU seconds
for the same work: lesion's, then the other's."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from time import process_time

import peer

from lesion.agents.actor_critic import Network
from lesion.agents.config import NetworkConfig
from lesion.agents.network_agent import NetworkAgent
from lesion.experiments.lab import Lab
from lesion.experiments.runner import ExperimentRunner
from lesion.replications.dungeon.seal import Seal
from lesion.rollout.runner import Runner, Schedule
from lesion.study.agents import AgentSettings
from lesion.study.conditions import Condition
from lesion.study.task import TaskSettings
from lesion.study.training import Training
from lesion.tasks.make import make_task
from lesion.training.run import Run, TrainingConfig

WIDTH, SOLVED, CUT_OFF = 64, 0.95, 30
PEER_ENVS, PEER_SAMPLES = 32, 4096  # of an update, which has two minibatches of 2,048
LSTM = AgentSettings(memory="lstm", width=WIDTH)
SEAL = TaskSettings(id="lesion/Seal-v0", options={"delay": 33})
VALIDATION = range(100_000, 100_100)
Pair = tuple[float, float]


def timed(work: Callable[[], object]) -> float:
    start = process_time()
    work()
    return process_time() - start


def new_run(settings: TaskSettings, training: Training, seed: int) -> Run:
    task = make_task(settings)
    config = TrainingConfig(task, settings.max_steps, training, range(100_000), VALIDATION)
    return Run(config, NetworkConfig.of(LSTM, task), seed, Path(tempfile.gettempdir(), "unused"))


def training_seconds(task: TaskSettings, updates: int, seed: int) -> Pair:
    """Seconds for 100,000 steps, after one update each, which makes the environments and warms the
    libraries."""
    training = Training(entropy=0.05)
    run = new_run(task, training, seed)
    run.update()
    before = run.progress.steps
    ours = timed(lambda: [run.update() for _ in range(updates)])
    steps = run.progress.steps - before
    model = peer.recurrent_ppo(task, training, WIDTH, PEER_SAMPLES, PEER_ENVS, seed).learn(1)
    theirs = timed(lambda: model.learn(steps // 3))
    return 1e5 * ours / steps, 1e5 * theirs / model.num_timesteps


def tmaze(seed: int) -> Pair:
    return training_seconds(TaskSettings(id="lesion/TMaze-v0"), 24, seed)


def tmaze_in_minigrid(seed: int) -> Pair:
    """Without our batched maze: both sides step the same MiniGrid class."""
    return training_seconds(TaskSettings(id="lesion.replications.tmaze.env:TMazeEnv"), 12, seed)


def popgym(seed: int) -> Pair:
    return training_seconds(TaskSettings(id="popgym-RepeatFirstEasy-v0"), 8, seed)


def seal(seed: int) -> Pair:
    """Validation, after every update, is off the clock on both sides."""
    training = Training()
    run, ours, theirs = new_run(SEAL, training, seed), 0.0, 0.0
    task = run.config.task
    runner, episodes = Runner(task, NetworkAgent(run.network, task), 100), VALIDATION
    while (runner.play(Schedule.balanced(task, episodes)).scores().success or 0) < SOLVED:
        ours += timed(run.update)
    model = peer.recurrent_ppo(
        SEAL, training, WIDTH, 34 * training.episodes, training.episodes, seed
    )
    while theirs < CUT_OFF * ours and peer.success(model, SEAL, episodes) < SOLVED:
        theirs += timed(lambda: model.learn(1, reset_num_timesteps=False))
    return ours, min(theirs, CUT_OFF * ours)


class SingleFile(Seal):
    """The seal, played one episode at a time."""

    @property
    def batch_size(self) -> int:
        return 1


def conditions(seed: int) -> Pair:
    """The loop is timed on 20 episodes and scaled to 1,000."""
    sweep = Condition.parse({"do": "noise", "at": [4, 8, 16, 24], "sigma": [0.25, 0.5, 1, 2, 4]})
    network = Network(NetworkConfig.of(LSTM, make_task(SEAL)))

    def examine(task: TaskSettings, count: int) -> float:
        splits = {"validation": VALIDATION, "test": range(count)}
        lab = Lab(lambda _, on: NetworkAgent(network, on), task, splits, seed)
        return timed(lambda: ExperimentRunner(lab, lambda text: None).run_condition("noise", sweep))

    return examine(SEAL, 1000), 50 * examine(TaskSettings(id="pairs:SingleFile"), 20)
