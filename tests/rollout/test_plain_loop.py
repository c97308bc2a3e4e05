"""The control is what a plain loop over the user's own objects gives, or there is a clear error."""

import warnings

import gymnasium
import numpy as np
import pytest
from builders import run_steps
from gymnasium import spaces
from hallway import Countdown, Hallway
from handmade import uses_hint
from walks import GlobalWind, OneWorld, Rebuilt, Spoiled, Steering, Unfinished, Walk

import lesion
from lesion.errors import LesionError, LesionWarning

SEEDS = range(200_000, 200_024)


def changed(env, **settings):
    vars(env).update(settings)
    return env


def reading_the_original(env):
    space = env.observation_space
    return gymnasium.wrappers.TransformObservation(env, lambda _: np.float32([env.place]), space)


def plain_loop(env, agent):
    env, returns = env() if callable(env) else env, []
    for seed in SEEDS:
        observation, total, over = env.reset(seed=seed)[0], 0, False
        while not over:
            action = agent.step(observation[None], None, None)[0][0]
            observation, reward, terminated, truncated, _ = env.step(action)
            total, over = total + reward, terminated or truncated
        returns.append(total)
    return returns


def examined(env, agent, episodes=24, **study):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        tables = lesion.examine(env, agent, episodes=episodes, **{"conditions": {}, **study})
    said = " ".join(str(one.message) for one in caught if one.category is LesionWarning)
    return tables, tables["episodes"].query("condition == 'control'"), said


@pytest.mark.parametrize(
    ("env", "agent", "singly"),
    [
        (Walk, Steering(), False),
        (changed(Walk(), cost=3), Steering(), False),
        (Walk, Steering(lambda seen: np.multiply(seen, -0.5, out=seen)), False),
        (Walk, Steering(lambda seen: -1.7 * seen), False),
        (GlobalWind, Steering(), True),
        (OneWorld, Steering(), True),
        (changed(Rebuilt(), cost=3), Steering(), True),
        (changed(Walk(), handle=(x for x in ())), Steering(), True),
        (reading_the_original(Walk()), Steering(), True),
        (Walk, Steering(lambda seen: -seen / (1 + np.abs(seen).max())), True),
        (Walk, Steering(lambda seen: np.array([[-0.5 * seen.item()]])), True),
    ],
    ids="plain live in-place unclipped global shared rebuilt no-copy closure coupled one".split(),
)
def test_the_control_is_a_plain_loops(env, agent, singly):
    tables, control, said = examined(env, agent)
    np.testing.assert_allclose(control["return"], plain_loop(env, agent), rtol=1e-5)
    assert (
        ("one at a time" in said) == ("one at a time" in tables["estimates"]["note"][0]) == singly
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "singly"),
    [
        (lambda seen: np.random.normal(-0.5 * seen, 0.1), False),
        (lambda seen, rng=np.random.default_rng(): rng.normal(-0.5 * seen, 0.1), False),  # noqa: B008
        (lambda seen: -0.5 * seen + np.random.normal(0, 0.1), True),
        (lambda seen: np.random.normal(-0.5 * seen[:1], 0.1, seen.shape), True),
    ],
    ids=["global", "own", "one-draw", "first-row"],
)
def test_an_agent_that_samples_is_batched_only_if_its_rows_are_apart(rule, singly):
    _, control, said = examined(Walk, Steering(rule))
    assert ("one at a time" in said) == singly
    assert "does not repeat" not in said
    assert control["return"].equals(examined(Walk, Steering(rule))[1]["return"])


def test_what_neither_way_mends_is_refused():
    def normalising(seen):
        if len(seen) == 1:
            raise ValueError("expected more than 1 value per channel")
        return np.tanh(seen.mean() - seen)

    with pytest.raises(LesionError, match=r"depends on the others.*test_plain_loop\.py:\d+"):
        examined(Walk, Steering(normalising))


def test_an_observation_that_its_space_cannot_hold_is_refused():
    with pytest.raises(LesionError, match=r"its space's type \(uint8\) cannot"):
        examined(changed(Walk(), observation_space=spaces.Box(0, 255, (1,), np.uint8)), Steering())


def test_training_plays_singly_too(here):
    curves = []
    for name in ("Walk", "OneWorld"):
        study = f"task: {{id: walks:{name}}}\nagents: {{it: {{memory: none}}}}\nseeds: 1\n"
        study += "training: {steps: 64, episodes: 8}\nsplits: {validation: [100000, 100008]}"
        curves.append(
            np.loadtxt(run_steps(study, "train") / "runs/it/0/curve.csv", str, delimiter=",")
        )
    column = curves[0][0].tolist().index("return")
    np.testing.assert_allclose(*(curve[1:, column].astype(float) for curve in curves), rtol=1e-3)


@pytest.mark.parametrize("agent", [None, {"memory": "none"}], ids=["test", "training"])
@pytest.mark.parametrize(
    ("what", "value", "message"),
    [
        ("reward", "nan", r"reward is nan at step 1 of episode \d*7\."),
        ("observation", "-inf", r"observation\[0\] is -inf at step 2 of episode \d*7\."),
    ],
)
def test_a_value_that_is_not_finite_is_named(what, value, message, agent):
    # Training comes first, and only its seeds end in 7.
    splits = {"validation": [100_000, 100_006], "test": [200_000, 200_006]}
    study = {"agents": {"it": agent}, "seeds": 1, "splits": splits} if agent else {}
    with pytest.raises(LesionError, match=message):
        examined(lambda: Spoiled(what, value), Steering(), **study)


@pytest.mark.slow
@pytest.mark.parametrize(("limit", "success", "cut"), [(1200, 0.5, False), (None, 0, True)])
def test_an_episode_is_not_cut_before_its_own_limit_or_in_silence(limit, success, cut):
    env = Countdown(steps=1100)
    env = gymnasium.wrappers.TimeLimit(env, limit) if limit else env
    _, control, said = examined(env, Steering(lambda seen: np.zeros(len(seen), int)), episodes=2)
    assert (control["success"].mean(), "were cut" in said) == (success, cut)


@pytest.mark.parametrize(
    ("agent", "condition"),
    [
        (uses_hint(), {"do": "walks:Misspelt", "at": 1}),
        (Unfinished(slice(0, 2), True), {"do": "noise", "sigma": 1, "at": 1}),
    ],
)
def test_a_bug_in_a_users_part_is_an_error_with_its_line(agent, condition):
    with pytest.raises(LesionError, match=r"Error: .* \(at walks\.py:\d+\)"):
        examined(Hallway, agent, conditions={"it": condition})
