"""A Gymnasium VectorEnv is a task."""

import gymnasium
import numpy as np
import pytest
from builders import examine, lab, pdf_text, read, run_steps, schedule, task
from handmade import uses_hint
from vectors import MODES, Corridors, Recaller, Wobbly

import lesion
from lesion.agents.random_policy import UniformPolicy
from lesion.agents.sources.adapter import PolicyAgent
from lesion.errors import LesionError
from lesion.rollout.runner import Runner
from lesion.study.task import TaskSettings
from lesion.tasks.make import make_task

CARTPOLES = "gymnasium.envs.classic_control.cartpole:CartPoleVectorEnv"


def played(on, policy, count=50):
    return Runner(on, PolicyAgent(policy, "it", on), 1000).play(schedule(on, count))


@pytest.mark.parametrize("mode", MODES)
def test_a_sync_vector_plays_the_very_episodes_of_single_play(mode):
    alone = played(task("CartPole-v1"), Wobbly())
    together = played(task("vectors:cartpoles", num_envs=16, mode=mode), Wobbly())
    assert alone.length.max() > 1.5 * alone.length.min()
    assert together.returns.tolist() == alone.returns.tolist()
    assert (together.views == alone.views).all()


@pytest.mark.parametrize("mode", MODES)
def test_labels_masks_and_twins_come_from_the_slots_infos(mode):
    alone = played(task("hallway:Hallway"), uses_hint())
    together = played(task("vectors:hallways", num_envs=16, mode=mode), uses_hint())
    assert together.cues == alone.cues
    for name in ("views", "success", "decision", "answer", "shown"):
        assert np.array_equal(getattr(together, name), getattr(alone, name)), name


@pytest.mark.parametrize("mode", MODES)
def test_an_episode_ends_on_its_own_last_observation_and_info(mode):
    options = {"mode": mode, "num_envs": 4}
    on = make_task(TaskSettings(id="vectors:countdowns", options=options, metrics=["steps_taken"]))
    batch = on.start(np.arange(2), [None] * 2)
    for _ in range(2):
        outcome = batch.step(np.zeros(2, int), np.ones(2, bool))
    assert outcome.truncated.tolist() == [False, True]
    assert batch.observe().observation.tolist() == [[2], [2]]
    trace = Runner(on, UniformPolicy(on), 99).play(schedule(on, 6))
    assert trace.metrics["steps_taken"].tolist() == [9, 2] * 3
    assert trace.success.tolist() == [True, False] * 3


@pytest.mark.slow
def test_gymnasiums_own_cartpole_vector_agrees_with_single_play():
    alone = played(task("CartPole-v1"), Wobbly(), 2000).returns
    on = task(CARTPOLES)
    together = played(on, Wobbly(), 2000).returns
    assert on.batch_size == 64  # its factory was told how many
    assert abs(together.mean() - alone.mean()) < 2 * alone.std() * np.sqrt(2 / 2000)


def test_a_vector_that_is_seeded_as_a_whole_is_paired_by_batch_and_slot():
    in_lab = lab(lambda on: PolicyAgent(Recaller(), "it", on), "vectors:Corridors", num_envs=16)
    assert not (in_lab.mode.unpaired or in_lab.mode.singly)
    assert in_lab.test.control.cues[16:32] == Corridors(16).reset(seed=2016)[1]["cue"].tolist()
    episodes, _ = examine(in_lab, do="reset", at="decision")
    assert episodes["control_success"].all()
    assert episodes["success"].tolist() == (episodes["cue"] == "0").tolist()


def test_slots_that_share_their_noise_are_not_paired():
    options = {"num_envs": 16, "shared_noise": True}
    in_lab = lab(lambda on: PolicyAgent(Recaller(), "it", on), "vectors:Corridors", **options)
    assert "other slots" in in_lab.mode.unpaired
    episodes, _ = examine(in_lab, do="reset", at="decision")
    edited = episodes[episodes["paired"]]
    assert len(edited) > 80
    assert edited["success"].tolist() == (edited["cue"] == "0").tolist()


def test_labels_cannot_score_a_slot_that_has_been_reset_already():
    def success(mode):
        settings = {"options": {"mode": mode, "num_envs": 2}, "labels": "vectors:won"}
        return played(
            make_task(TaskSettings(id="vectors:cartpoles", **settings)), Wobbly(), 2
        ).success

    assert success("NextStep").all()
    with pytest.raises(LesionError, match="cannot give is_success"):
        success("SameStep")


def test_instances_limits_the_slots_and_a_single_environment_is_not_told_of_any(monkeypatch):
    assert make_task(TaskSettings(id="vectors:cartpoles", instances=3)).batch_size == 3

    def either(num_envs=1):
        assert num_envs == 1
        return gymnasium.make("CartPole-v1")

    monkeypatch.setattr("vectors.either", either, raising=False)
    assert task("vectors:either").gymnasium_env is not None


@pytest.mark.slow
def test_our_trainer_and_the_battery_work_on_a_vector(here):
    folder = run_steps(
        """
        task: {id: vectors:Corridors, parts: {lamp: "0:2", bell: 2}}
        splits: {validation: [100000, 100100], test: [200000, 200200]}
        seeds: [0]
        training: {steps: 15000}
        agents: {gru: {memory: gru, width: 16}}
        """,
        until="pdf",
    )
    verdicts = read(folder, "verdicts").set_index("question")["verdict"]
    assert verdicts[["needs-memory", "uses-cue", "task-leaks"]].tolist() == ["yes", "yes", "no"]
    assert "by batch and slot" in pdf_text()
    assert "lamp: [" in next(here.glob("reports/quick/**/replay.html")).read_text()


@pytest.mark.slow
def test_a_live_async_vector_is_examined_and_left_open():
    env = gymnasium.make_vec("CartPole-v1", 2, "async", vector_kwargs={"context": "spawn"})
    tables = lesion.examine(env, Wobbly(), episodes=4, conditions={}, analyses={})
    alone = lesion.examine("CartPole-v1", Wobbly(), episodes=4, conditions={}, analyses={})
    assert tables["episodes"]["return"].equals(alone["episodes"]["return"])
    assert not env.closed
    env.close()
