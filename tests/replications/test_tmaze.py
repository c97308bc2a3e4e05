from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from minigrid.minigrid_env import MiniGridEnv

from lesion.replications.tmaze.env import TMazeEnv
from lesion.replications.tmaze.task import AXIS, CUE_COLUMN, CUES, FORWARD, LEFT, RIGHT, TMaze
from lesion.tasks.base import NO_ANSWER


@pytest.mark.slow
@settings(max_examples=150)
@given(
    seed=st.integers(0, 2**40),
    cue=st.sampled_from([None, *CUES]),
    view=st.sampled_from([3, 5, 7]),
    length=st.lists(st.integers(1, 6), min_size=1, max_size=3),
    commit=st.booleans(),
    lead=st.integers(0, 8),
    actions=st.lists(st.sampled_from([LEFT, RIGHT, FORWARD, FORWARD]), min_size=24, max_size=24),
)
def test_the_batched_form_is_minigrids_step_for_step(
    seed, cue, view, length, commit, lead, actions
):
    options = {"view": view, "length": length, "commit": commit, "time_limit": 24}
    env, batch = TMazeEnv(**options), TMaze(**options).start(np.array([seed]), [cue])
    seen, info = env.reset(seed=seed, options={"cue": cue})
    assert isinstance(env, MiniGridEnv)
    assert batch.cues == [info["cue"]]
    over = False
    for action in [*[FORWARD] * lead, *actions, None]:
        frame = batch.observe()
        np.testing.assert_equal({key: part[0] for key, part in frame.observation.items()}, seen)
        labels = (info["cue_visible"], info["decision"], info.get("answer", NO_ANSWER))
        assert (frame.cue_visible[0], frame.decision[0], frame.answer[0]) == labels
        if over:
            return
        seen, reward, ended, cut, info = env.step(action)
        outcome = batch.step(np.array([action]), np.array([True]))
        ours = (outcome.reward, outcome.terminated, outcome.truncated, outcome.success)
        assert [part[0] for part in ours] == [reward, ended, cut, info["is_success"]]
        over = ended or cut
    raise AssertionError("the episode outlived its time limit")


@pytest.mark.parametrize("commit", [False, True])
def test_three_left_turns_reach_the_right_arm_only_if_a_turn_is_not_final(commit):
    batch = TMaze(length=1, commit=commit).start(np.arange(1), ["ball"])
    for action in (*[FORWARD] * 3, *[LEFT] * 3, FORWARD):
        outcome = batch.step(np.array([action]), np.array([True]))
        if outcome.terminated[0]:
            break
    assert (outcome.terminated[0], outcome.success[0]) == (True, not commit)


@pytest.mark.parametrize("view", [3, 5, 7])
@pytest.mark.parametrize("length", [1, 4, 8])
def test_no_pose_shows_the_cue_once_it_is_gone(view, length):
    """A search of the real environment, with the twins in step."""
    twins = [TMazeEnv(view=view, length=length, time_limit=1000) for _ in CUES]
    for env, cue in zip(twins, CUES, strict=True):
        assert env.reset(seed=length, options={"cue": cue})[1]["cue_visible"]
        env.step(FORWARD), env.step(FORWARD)
    pending, poses = [twins], set()
    while pending:
        pair = pending.pop()
        for action in (LEFT, RIGHT, FORWARD):
            moved = deepcopy(pair)
            (one, _, ended, _, info), (other, *_) = (env.step(action) for env in moved)
            np.testing.assert_equal(one, other)
            assert not info["cue_visible"]
            pose = (*moved[0].agent_pos, moved[0].agent_dir)
            if not ended and pose not in poses:
                poses.add(pose)
                pending.append(moved)
    assert len(poses) == 4 * (CUE_COLUMN + length)


@pytest.mark.parametrize("seed", range(4))
def test_the_maze_is_mirror_symmetric_and_each_cue_has_its_own_arm(seed):
    env = TMazeEnv()
    for cue, turn, wins in (
        ("key", LEFT, 1),
        ("key", RIGHT, 0),
        ("ball", LEFT, 0),
        ("ball", RIGHT, 1),
    ):
        env.reset(seed=seed, options={"cue": cue})
        grid = env.grid.encode()
        np.testing.assert_array_equal(grid, grid[:, ::-1])
        assert env.grid.get(CUE_COLUMN, AXIS).type == cue
        while not env.step(FORWARD)[4]["decision"]:
            pass
        env.step(turn)
        _, reward, ended, _, info = env.step(FORWARD)
        assert (ended, info["is_success"], reward > 0) == (True, wins, wins)
