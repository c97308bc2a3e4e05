"""A frame stack is found however it is laid out, and its older frames count as memory."""

from collections import deque

import gymnasium
import numpy as np
import pytest
import torch
from builders import gymnasium_task, network
from gymnasium import spaces
from gymnasium.wrappers import FlattenObservation, FrameStackObservation, TransformObservation
from hallway import Echo, Hallway

import lesion


class Homemade(gymnasium.Wrapper):
    """Newest first, padded with zeros; with `extra`, one number that is not stacked follows."""

    def __init__(self, env, extra=0):
        super().__init__(env)
        self.extra, self.observation_space = extra, spaces.Box(0, 1, (16 + extra,))

    def reset(self, **options):
        observation, info = self.env.reset(**options)
        self.frames = deque([observation, *np.zeros((3, 4))], 4)
        return np.hstack([*self.frames, np.ones(self.extra)]), info

    def step(self, action):
        observation, *rest = self.env.step(action)
        self.frames.appendleft(observation)
        return np.hstack([*self.frames, np.ones(self.extra)]), *rest


class Reader:
    """Names the cue if any of the `frames` shows it."""

    def __init__(self, frames):
        self.frames = frames

    def initial_state(self, batch):
        return None

    def step(self, observation, state, mask):
        return mask[:, 1] * (self.frames(observation)[:, :, 1].max(axis=1) > 0.5), None


def stacked(**options):
    return FrameStackObservation(Hallway(), 4, **options)


def transformed(change):
    return TransformObservation(stacked(), change, spaces.Box(-9, 9, (4, 4)))


def verdicts(make, frames, **study):
    tables = lesion.examine(make, Reader(frames), episodes=100, **{"conditions": {}, **study})
    return tables["verdicts"], tables["estimates"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "frames"),
    [
        (stacked, lambda seen: seen),
        (lambda: stacked(padding_type="zero"), lambda seen: seen),
        (lambda: FlattenObservation(stacked()), lambda seen: seen.reshape(-1, 4, 4)),
        (lambda: transformed(np.transpose), lambda seen: seen.swapaxes(1, 2)),
        (lambda: Homemade(Hallway()), lambda seen: seen.reshape(-1, 4, 4)),
    ],
)
def test_older_frames_are_memory_and_no_leak(make, frames):
    table, _ = verdicts(make, frames)
    assert table["verdict"].tolist()[:4] == ["yes", "yes", "yes", "no"]
    assert "frame stack" in table["note"][0]


def test_an_agent_that_reads_only_the_newest_frame_needs_none():
    table, _ = verdicts(stacked, lambda seen: seen[:, -1:])
    assert table["verdict"].tolist()[:3] == ["no", "yes", "no"]


def test_a_reset_lasts_until_the_frames_have_moved_out():
    _, estimates = verdicts(stacked, lambda seen: seen, conditions={"it": {"do": "reset", "at": 1}})
    assert estimates.query("condition == 'it' and metric == 'success'")["estimate"].item() == 0.5


@pytest.mark.parametrize(
    ("make", "frames"),
    [
        (lambda: transformed(lambda seen: seen * [[1], [2], [3], [4]]), lambda seen: seen),
        (lambda: Homemade(Hallway(), extra=1), lambda seen: seen[:, :16].reshape(-1, 4, 4)),
    ],
)
def test_history_that_cannot_be_reached_is_not_denied(make, frames):
    table, _ = verdicts(make, frames)
    assert table["verdict"].tolist()[:3] == ["inconclusive"] * 3


def test_every_part_of_a_dict_is_found():
    history = gymnasium_task(lambda: FrameStackObservation(Echo("dict"), 3)).observed_history
    layouts = {name: stack.layout for name, stack in history.stacks.items()}
    assert layouts == {"observation.idle": (1, 3, 2), "observation.number": (1, 3, 1)}


@pytest.mark.parametrize(
    "show",
    [lambda track, t: track[t : t + 4], lambda track, t: np.arange(4) == t],
    ids=["ahead", "clock"],
)
def test_what_only_shifts_is_no_stack(show):
    class Shifting(Hallway):
        def _observe(self, **labels):
            self.track = self.np_random.random(9) if self.time == 0 else self.track
            return np.float32(show(self.track, self.time)), {}

    history = gymnasium_task(Shifting).observed_history
    assert (history.stacks, history.unreachable) == ({}, None)


@pytest.mark.parametrize("encoder", ["conv", "impala"])
def test_channels_may_come_first(encoder):
    def encoded(shape, pictures):
        env = Hallway()
        env.observation_space = spaces.Box(0, 1, shape)
        return network(gymnasium_task(lambda: env), "none", encoder=encoder).encoder(
            pictures.flatten(1)
        )

    pictures = torch.rand(2, 4, 84, 84)
    first, last = encoded((4, 84, 84), pictures), encoded((84, 84, 4), pictures.movedim(1, 3))
    torch.testing.assert_close(first, last, atol=1e-4, rtol=1e-4)


def test_what_falls_through_an_empty_field_is_not_taken_for_memory():
    class Falling(Hallway):
        def __init__(self):
            super().__init__()
            self.observation_space = spaces.Box(0, 1, (5, 2))

        def _observe(self, **labels):
            return np.outer(np.arange(5) == self.time, np.arange(2) == self.cue), super()._observe(
                **labels
            )[1]

    table, _ = verdicts(Falling, lambda seen: seen)
    assert table["verdict"].tolist()[:3] == ["inconclusive"] * 3
