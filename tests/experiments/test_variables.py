"""`holds` and `uses`, on agents for which the answers are known."""

import gymnasium
import numpy as np
import pytest
from builders import read, run_steps
from contents import Case, Planted

import lesion
from lesion.errors import LesionError


class Informed(gymnasium.Wrapper):
    """Adds `more(env, info)` to `info`."""

    def __init__(self, env, more):
        super().__init__(env)
        self.more = more

    def reset(self, **options):
        observation, info = self.env.reset(**options)
        return observation, info | self.more(self.env, info)

    def step(self, action):
        *outcome, info = self.env.step(action)
        return *outcome, info | self.more(self.env, info)


def examine(names, more=lambda env, info: {}, case=None, agent=Planted, episodes=80, **study):
    case, study = (
        case or Case(),
        {"conditions": {}, "analyses": {}, "witnesses": {"kinds": []}, **study},
    )
    env, task = lambda: Informed(case.env(), more), {"variables": names}
    return lesion.examine(env, agent(case), episodes=episodes, task=task, **study)


def verdicts(tables):
    rows = tables["variables"].groupby("variable", sort=False)["verdict"]
    return {name: " ".join(own) for name, own in rows}


@pytest.mark.slow
def test_used_unused_absent_and_visible_are_told_apart():
    tables = examine(["used", "unused", "neither", "visible"], case=Case(rotated=True, width=64))
    expected = {"used": "yes yes", "unused": "yes no", "neither": "no no", "visible": "no no"}
    assert verdicts(tables) == expected
    holds = tables["variables"].query("question == 'holds'").set_index("variable")
    assert holds.loc["visible", "r2_observation"] > 0.99 > 0.05 > holds.loc["used", "shuffled"]
    changes = tables["estimates"].query("variable == 'used' and metric == 'return_change'")
    real, _, random = changes["estimate"]
    assert real < 4 * random <= 0


@pytest.mark.slow
def test_categories_and_vectors_at_another_site():
    def more(env, info):
        if info["used"] is None:
            return {"side": None, "both": None}
        return {"side": "right" if info["used"] > 0 else "left", "both": [info["unused"], 5]}

    class Keyed(Planted):
        def initial_state(self, batch):
            return {"line": super().initial_state(batch), "idle": np.zeros((batch, 2))}

        def step(self, observation, state, mask):
            action, line, _ = super().step(observation, state["line"], mask)
            return action, {"line": line, "idle": observation[:, 2:].astype(float)}

    analyses = {name: {"do": "variables", "site": f"state.{name}"} for name in ("line", "idle")}
    table = examine(["side", "both"], more, agent=Keyed, analyses=analyses)["variables"]
    found = table.groupby("site")["verdict"].agg(" ".join).to_dict()
    assert found == {"state.line": "yes yes yes no", "state.idle": "no no no no"}


@pytest.mark.slow
def test_what_only_goes_with_a_used_variable_is_not_called_used():
    class Correlated(gymnasium.Wrapper):
        def reset(self, **options):
            self.env.reset(**options)
            streams = self.env.streams
            streams[:, 1] = 0.7 * streams[:, 0] + 0.7 * streams[:, 1]
            return self.env._look()

    class Together(Case):
        def env(self):
            return Correlated(super().env())

    case = Together(values="normal", lag=1)
    assert verdicts(examine(["used", "unused"], case=case)) == {
        "used": "yes yes",
        "unused": "yes no",
    }
    assert verdicts(examine(["unused"], case=case)) == {"unused": "yes inconclusive"}

    def proxy(env, info):
        return {"proxy": info["used"] and info["used"] + info["neither"]}

    found = verdicts(examine(["used", "proxy"], proxy, Case(values="normal")))
    assert found == {"used": "yes yes", "proxy": "yes inconclusive"}


def test_a_clock_does_not_hold_what_merely_drifts():
    def more(env, info):
        return {"time": env.time, "drift": env.time + 3 * (info["neither"] or 0)}

    found = verdicts(examine(["time", "drift"], more, Case(clock=True)))
    assert found["time"] == "yes n/a"
    assert "yes" not in found["drift"]


def test_a_code_that_no_linear_probe_reads_is_held_and_never_called_unused():
    def more(env, info):
        return {"product": info["used"] and info["used"] * info["unused"]}

    assert verdicts(examine(["product"], more, Case(lag=1, width=8))) == {
        "product": "yes inconclusive"
    }


@pytest.mark.slow
def test_what_is_held_in_one_of_many_numbers_or_steps_gets_no_no():
    class Brief:
        """Beside its clock, its state is blank but for one step in 150."""

        def step(self, observation, state, mask):
            time = state[:, :1] + 1
            return np.zeros(len(state), int), np.hstack([time, observation[:, :1] * (time == 100)])

        def initial_state(self, batch):
            return np.zeros((batch, 2))

    def vector(env, info):
        rest = np.random.default_rng([env.np_random_seed, env.time]).normal(size=99)
        return {"x": info["used"] and [info["used"], *rest]}

    brief = examine(
        ["x"], lambda env, _: {"x": env.streams[99, 0]}, Case(lag=138), lambda _: Brief()
    )
    for tables in (examine(["x"], vector), brief):
        assert verdicts(tables) == {"x": "inconclusive inconclusive"}
        assert "a few of its steps or numbers" in tables["variables"]["note"].iloc[0]


@pytest.mark.slow
@pytest.mark.parametrize(("error", "why"), [(0, "is always 0"), (1e-4, "the edit's own error")])
def test_an_edits_own_error_is_no_use_where_the_cost_is_nearly_zero(error, why):
    class Tracked(gymnasium.Wrapper):
        def step(self, action):
            miss = action[0] - np.tanh(self.env._past(0)) * (self.env.time >= 1)
            observation, _, *rest = self.env.step(action)
            return observation, -float(miss**2 + error**2), *rest

    class Tracking(Case):
        def env(self):
            return Tracked(super().env())

    case = Tracking(lag=1, actions="box", values="normal", rotated=True)
    tables = examine(["used", "unused"], case=case)
    assert verdicts(tables) == {"used": "yes yes", "unused": "yes inconclusive"}
    assert why in tables["variables"]["note"].iloc[-1]


def test_too_few_episodes_give_no_no():
    def more(env, info):
        return {"of the episode": env.streams[0, 3] + env.streams[-1, 3]}

    class Wide(Planted):
        def step(self, observation, state, mask):
            action, after, _ = super().step(observation, state, mask)
            after[:, self.case.places[6:]] = np.where(state.any(), state, after)[
                :, self.case.places[6:]
            ]
            return action, after

    found = verdicts(examine(["of the episode"], more, Case(width=128), Wide, episodes=6))
    assert "no" not in found["of the episode"].split()


def test_with_no_variables_the_past_observations_are_probed():
    analyses = {"past": {"do": "variables", "lags": [2, 3, 4]}}
    found = verdicts(examine([], analyses=analyses))
    held = {f"channel {channel} at lag {lag}" for channel in (0, 1) for lag in (2, 3)}
    assert {name for name, verdict in found.items() if verdict == "yes"} == held
    assert set(found.values()) == {"yes", "no"}


@pytest.mark.parametrize(
    ("value", "fault"),
    [
        (lambda env: 1.5, "'x' is constant"),
        (lambda env: np.nan if env.time == 4 else env.time, "'x' is NaN at step 4"),
        (lambda env: [0] * (1 + env.time), r"'x' changes its shape, from \(1,\) to \(2,\)"),
        (lambda env: {"a": 1}, "'x' should be a number, a vector or a category"),
        (lambda env: np.nan if env.right > 9 else env.time, "'x' is NaN"),  # only for the agent
    ],
)
def test_a_bad_variable_is_named_with_the_keys_of_info(value, fault):
    with pytest.raises(
        LesionError, match=f"{fault}.*info holds: used, unused, neither, visible, x"
    ):
        examine(["x"], lambda env, info: {"x": value(env)}, episodes=8)


def test_an_absent_variable_is_named_with_the_keys_of_info():
    with pytest.raises(LesionError, match=r"'visble'. Did you mean 'visible'.*holds: used, unused"):
        examine(["used", "visble"])


def test_a_built_in_task_offers_its_cue_and_an_agent_with_no_state_holds_nothing(here):
    folder = run_steps(
        """
        task: {id: lesion/Seal-v0, options: {delay: 4}, variables: cue}
        splits: {validation: [100000, 100100], test: [200000, 200100]}
        seeds: 1
        training: {steps: 1}
        agents: {keeper: {adapter: handmade:uses_seal}, none: {memory: none}}
        conditions: {}
        analyses: {}
    """,
        "statistics",
    )
    assert read(folder, "variables")["verdict"].tolist() == ["yes", "yes", "no", "no"]


@pytest.mark.long
def test_a_gru_on_cartpole_without_velocities_holds_and_uses_the_poles(here):
    folder = run_steps("""
        task: {id: cartpole:Blind, variables: [angular_velocity]}
        splits: {validation: [100000, 100100], test: [200000, 200100]}
        seeds: 4
        training: {steps: 100000, episodes: 8, gamma: 0.98, gae_lambda: 0.9, value_weight: 0.005,
                   learning_rate: 5e-3, decay: true, checkpoints: 6}
        agents: {gru: {memory: gru, width: 32, horizon: 4, gain: 3}}
        conditions: {}
        analyses: {}
    """)
    assert read(folder, "estimates").query("metric == 'return'")["estimate"].iloc[0] > 150
    table = read(folder, "variables")
    assert table["verdict"].tolist() == ["yes", "yes"]
    assert table["r2"].iloc[0] > table["r2_observation"].iloc[0] + 0.3
