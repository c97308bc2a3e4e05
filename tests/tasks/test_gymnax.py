"""A gymnax-style (env, params) is a task. The tests import JAX late, as that takes seconds."""

import subprocess
import sys

import numpy as np
import pytest
from builders import ROOT, lab, read, run_steps, schedule, task

from lesion.agents.random_policy import UniformPolicy
from lesion.agents.sources.adapter import PolicyAgent
from lesion.errors import LesionError
from lesion.rollout.runner import Runner, Schedule
from lesion.rollout.selector import ActionSelector
from lesion.study.task import TaskSettings
from lesion.tasks.make import make_task

pytestmark = pytest.mark.slow


@pytest.fixture
def functional(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    return __import__("functional")


def at_random(on, count=40):
    return Runner(on, UniformPolicy(on), 100, ActionSelector(sampled=True)).play(
        schedule(on, count)
    )


@pytest.mark.parametrize(
    ("name", "options", "inputs"),
    [
        ("cartpole", {}, 4),
        ("pendulum", {}, 3),
        ("chain", {"wrapped": True}, 3),
        ("drift", {}, 2),
    ],
)
def test_scores_are_a_plain_loops_at_any_batch_size(functional, name, options, inputs):
    policy = functional.Gru(inputs, continuous=name == "pendulum")
    on = task(f"functional:{name}", **options)
    runner, episodes = Runner(on, PolicyAgent(policy, "it", on), 1000), schedule(on, 300, 200_000)
    whole = runner.play(episodes)
    rows = np.arange(0, 300, 25)
    env, params = getattr(functional, name)(**options)
    plain = [functional.plain_loop(env, params, policy, seed) for seed in episodes.seeds[rows]]
    np.testing.assert_allclose(np.column_stack([whole.returns, whole.length])[rows], plain, 1e-4)
    assert len(set(whole.returns[rows])) > 1
    for size in (1, 5):
        again = runner.play(episodes.take(rows), batch_size=size)
        assert again.returns.tolist() == whole.returns[rows].tolist()
        assert (again.views == whole.views[rows, : again.views.shape[1]]).all()


@pytest.mark.parametrize("wrapped", [False, True])
def test_success_is_read_from_the_last_state_and_not_from_the_next_episodes(functional, wrapped):
    settings = {"options": {"wrapped": wrapped}, "labels": "functional:chain_labels"}
    trace = at_random(make_task(TaskSettings(id="functional:chain", **settings)))
    assert set(trace.returns) == ({-2, 2} if wrapped else {-1, 1})
    assert trace.success.tolist() == (trace.returns > 0).tolist()


def test_resets_within_an_episode_stay_part_of_the_task(functional):
    trace = at_random(
        make_task(TaskSettings(id="functional:trials", labels="functional:trial_labels"))
    )
    assert set(trace.length) == {18}
    assert set(trace.returns) == {-3, -1, 1, 3}


def test_the_users_own_environment_still_resets(functional):
    import jax

    import lesion

    env, params = functional.chain(wrapped=True)
    lesion.examine((env, params), functional.Gru(3), episodes=4, conditions={}, analyses={})
    key = jax.random.PRNGKey(0)
    state = env.reset(key, params)[1]
    for _ in range(6):
        _, state, _, done, _ = env.step(key, state, 0, params)
    assert (done, state.env_state.time) == (True, 0)


def test_a_time_limit_is_told_from_an_end(functional):
    on = make_task(TaskSettings(id="functional:drift", labels="functional:stayed"))
    batch, active = on.start(np.arange(50), [None] * 50), np.ones(50, bool)
    for step in range(1, 9):
        outcome = batch.step(np.zeros(50, int), active)
        assert (batch.observe().observation["time"][active] == step).all()
        assert (outcome.success == ~outcome.terminated)[active].all()
        assert (outcome.truncated[active] == (step == 8)).all()
        active &= ~outcome.terminated
    assert 0 < active.sum() < 50


def test_labels_cannot_score_an_episode_whose_last_state_is_lost(functional):
    settings = {"options": {"own_reset": True}, "labels": "functional:stayed"}
    with pytest.raises(LesionError, match="cannot give is_success"):
        at_random(make_task(TaskSettings(id="functional:drift", **settings)))


def test_a_twin_differs_in_its_cue_alone(functional):
    on = make_task(TaskSettings(id="functional:chain", labels="memory_chain:labels"))
    runner = Runner(on, UniformPolicy(on, 0), 100)
    one, other = (runner.play(Schedule(np.arange(6), [cue] * 6)) for cue in (0, 1))
    assert (one.cues, other.cues) == ([0] * 6, [1] * 6)
    assert ((one.views != other.views) == one.shown).all()


def test_a_control_compiles_little(functional):
    import jax

    compiled = []
    policy = functional.Gru(4)

    def count(event, seconds, **_):
        compiled.extend([event] * event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(count)
    played = lab(lambda on: PolicyAgent(policy, "it", on), "functional:cartpole", episodes=300)
    jax.monitoring.unregister_event_duration_listener(count)
    assert not played.mode.singly
    assert 3 <= len(compiled) <= 10


def test_our_trainer_learns_a_gymnax_task_and_its_variables_are_found(here, functional):
    folder = run_steps("""
        task:
          id: gymnax:make
          options: {env_id: MemoryChain-bsuite}
          labels: memory_chain:labels
          variables: [cue]
        splits: {validation: [100000, 100100], test: [200000, 200200]}
        seeds: [0]
        training: {steps: 20000}
        agents: {gru: {memory: gru, width: 16}}
        witnesses: {kinds: [window]}
    """)
    verdicts = read(folder, "verdicts").set_index("question")["verdict"]
    assert verdicts[["needs-memory", "uses-cue", "task-leaks"]].tolist() == ["yes", "yes", "no"]
    assert set(read(folder, "variables").query("variable == 'cue'")["verdict"]) == {"yes"}


def test_without_a_jax_task_nothing_imports_jax(tmp_path):
    code = """if True:
        import sys, lesion, handmade
        lesion.examine("hallway:Hallway", handmade.uses_hint(), episodes=8, conditions={})
        assert not {"jax", "jaxlib", "flax"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", code], cwd=ROOT / "tests/gallery", check=True)
