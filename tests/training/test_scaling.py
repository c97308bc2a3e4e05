"""The same task in other units is learned as well, with no key set."""

import builders
import numpy as np
import pytest
import torch

from lesion.agents.config import NetworkConfig
from lesion.agents.normalization import InputScale, RewardOffset
from lesion.agents.sources.checkpoint import open_checkpoint
from lesion.study.agents import AgentSettings
from lesion.study.training import Training
from lesion.training.run import Run, TrainingConfig

pytestmark = pytest.mark.slow


def run_on(task, folder, agent=None, **settings):
    training = Training(**{"steps": 1500, "episodes": 64, "checkpoints": 2, **settings})
    config = TrainingConfig(task, 200, training, range(1000), range(1000, 1040))
    network = NetworkConfig.of(AgentSettings(**{"memory": "none", **(agent or {})}), task)
    return Run(config, network, 0, folder / "run")


def trained(folder, name, agent=None, method="ppo", **options):
    run = run_on(builders.task(f"scaled:{name}", **options), folder, agent, method=method)
    run.train(lambda _: None)
    return run


def assert_solved_by_a_checkpoint(run):
    best = max(run.progress.validation, key=lambda one: one.success)
    assert best.success > 0.85
    path = run.folder / best.file
    agent = open_checkpoint(path, path.read_bytes(), run.config.task)
    assert run.config.validate(agent, 0).return_ == best.return_


@pytest.mark.parametrize(
    ("method", "units"),
    [
        ("ppo", {"pay": (1e-7, 0), "light": (1e5, -3e5)}),
        ("ppo", {"pay": (1e5, 0), "light": (1e-7, 0)}),
        ("ppo", {"pay": (1, -300), "light": (2, 100), "dtype": "uint8"}),
        ("ppo", {"light": (1, 4e12), "dtype": "int64"}),
        ("imitation", {"light": (1e-9, -5), "dtype": "float64"}),
        ("imitation", {"pay": (1e3, 1e5), "light": (1, 2000)}),
        ("supervised", {"light": (1e-6, 0)}),
    ],
)
def test_other_units_give_the_same_policy(tmp_path, method, units):
    plain = trained(tmp_path / "plain", "Lamp", method=method)
    other = trained(tmp_path / "other", "Lamp", method=method, **units)
    assert other.progress.validation[-1].success == 1
    weights = (run.network.policy.weight for run in (plain, other))
    torch.testing.assert_close(*weights, atol=5e-3, rtol=0)


def test_a_grid_of_small_bytes_is_learned_by_a_convolution(tmp_path):
    agent = {"encoder": {"name": "conv", "channels": [8]}}
    run = trained(tmp_path, "Lamp", agent, shape=(3, 3, 3), dtype="uint8")
    assert run.progress.validation[-1].success == 1
    assert len(run.network.input_scale.deviation.unique()) <= 3


@pytest.mark.parametrize(
    ("box", "middle", "reach"),
    [((-3000, 3000), 0, 2), ((0, 50), 0.2, 0.2), ((-1, 1), 0, 0.01), ((-520, -480), -500, 20)],
)
def test_useful_actions_are_found_and_kept_by_the_checkpoint(tmp_path, box, middle, reach):
    run = trained(tmp_path, "Dial", {"memory": "history"}, box=box, middle=middle, reach=reach)
    assert_solved_by_a_checkpoint(run)


@pytest.mark.parametrize(
    ("bounds", "reach"),
    [((700, 2), (2, 2)), ((50, 50), (0.1, 50)), ((np.inf, np.inf), (3000, 1))],
)
def test_each_dimension_of_the_actions_gets_its_own_range(tmp_path, bounds, reach):
    run = run_on(builders.task("scaled:Target", bounds=bounds, reach=reach), tmp_path, steps=4000)
    run.train(lambda _: None)
    assert_solved_by_a_checkpoint(run)


def test_many_dimensions_are_searched_in_groups_of_like_bounds(tmp_path):
    task = builders.task("scaled:Target", bounds=[1, 300] * 20, reach=[1] * 40)
    search = run_on(task, tmp_path, normalize=False).config.range_search()
    found = search.useful_range.radii * task.actions.space.high
    assert found.min() > 0.1 and found.max() < 2
    assert search.steps < 40 * 256  # less than one trial for each


def test_a_far_centre_is_kept_by_the_checkpoint_and_a_near_one_is_not_taken(tmp_path):
    far = trained(tmp_path / "far", "Lamp", light=(0.5, 3e10), dtype="float64")
    assert_solved_by_a_checkpoint(far)
    near = run_on(builders.task("scaled:Lamp", light=(1, 50), dtype="float64"), tmp_path)
    assert "input_centre" not in near.network.config.metadata()["lesion"]


def test_a_box_that_it_takes_to_balance_stays_whole(tmp_path):
    assert run_on(builders.task("scaled:Pole"), tmp_path).network.config.action_range is None


def test_a_reward_for_each_step_counts_once_lengths_differ():
    offset, rewards, mask = RewardOffset(), np.full((16, 3), -1.0), np.ones((16, 3), bool)
    offset.measure(rewards, mask)
    assert not offset.removed(rewards, mask).any()
    assert (offset.removed(rewards[:, :2], mask[:, :2]) == -1).all()
    assert (offset.removed(rewards, mask) == -1).all()


@pytest.mark.parametrize(
    ("task", "options", "left_out"),
    [("scaled:Lamp", {"pay": (1, 700), "steps": (2, 5)}, 700), ("CartPole-v1", {}, 0)],
)
def test_lengths_may_vary_by_seed_but_not_by_action(tmp_path, task, options, left_out):
    run = run_on(builders.task(task, **options), tmp_path)
    run.train(lambda _: None)
    assert run.network.reward_offset.offsets[0] == left_out
    assert run.progress.validation[-1].success in (1, None)


def test_a_rare_cue_is_not_clipped_and_a_constant_is_not_read():
    scale, rows = InputScale(2, [[0, 2]]), torch.zeros(5000, 2)
    rows[:2, 0] = torch.tensor([0.5, 1])
    scale.add(rows)
    seen = scale.standardised(torch.tensor([[0.5, 7], [1, 7]]))
    torch.testing.assert_close(seen, torch.tensor([[5.0, 0], [10, 0]]), atol=0.01, rtol=0)


def test_a_built_in_task_is_left_in_its_units_unless_the_study_asks(tmp_path):
    task = builders.task(delay=2)
    assert run_on(task, tmp_path).network.config.normalized is None
    assert run_on(task, tmp_path, normalize=True).network.input_scale


def test_a_network_that_draws_noise_resumes_to_the_same_bytes(tmp_path):
    task = builders.task("scaled:Lamp", pay=(1, 40))

    def train(name, tell):
        run = run_on(task, tmp_path / name, checkpoints=4)
        run.network.head.append(torch.nn.Dropout(0.2))
        run.train(tell)
        return {path.name: path.read_bytes() for path in run.folder.iterdir()}

    builders.assert_resumes(train)
