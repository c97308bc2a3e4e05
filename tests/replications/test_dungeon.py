from copy import deepcopy

import builders
import gymnasium
import numpy as np
import pytest

from lesion.errors import LesionError
from lesion.replications.dungeon import room
from lesion.replications.dungeon.drawing import Observer
from lesion.replications.dungeon.layout import Layout
from lesion.replications.dungeon.locks import Escapes, Unsolvable, generate
from lesion.replications.dungeon.room import DIRECTIONS, EAST, NORTH, NOTHING, SOUTH, WEST

LOCKS, DOOR = "lesion/Locks-v0", "lesion/Door-v0"
SHAPES = [(2, 0), (2, 1), (3, 3), (4, 1), (4, 2), (4, 5), (5, 2), (6, 3), (6, 9), (8, 5)]


@pytest.mark.slow
@pytest.mark.parametrize(("size", "locks"), SHAPES)
def test_a_thousand_dungeons_are_certified_and_each_certificate_wins(size, locks):
    batch = builders.task(LOCKS, size=size, locks=locks).start(np.arange(1000), [None] * 1000)
    layout, lengths = batch.walk.layout, np.array([len(moves) for moves in batch.solutions])
    assert (
        (layout.neighbours != NOTHING).sum(axis=(1, 2)) == 2 * (size * size - 1)
    ).all()  # a tree
    assert all(len(np.unique(places, axis=0)) == size * size for places in layout.places[:50])
    for step in range(lengths.max()):
        active = step < lengths
        actions = np.array([moves[min(step, len(moves) - 1)] for moves in batch.solutions])
        assert batch.observe().mask[np.arange(1000), actions][active].all()
        outcome = batch.step(actions, active)
        assert (outcome.success == (step + 1 >= lengths)).all()
    assert (outcome.metrics["efficiency"] == 1).all()
    assert (batch.walk.opened == 2**locks - 1).all()  # every lock was on the way out


def corridor(key):
    """Rooms 0 … 3 run east to the exit, locked between 1 and 2. Room 4 lies north of 0."""
    layout, row = Layout.unconnected(np.array([0]), 5), np.array([0])
    for old, way, new in ((0, EAST, 1), (1, EAST, 2), (2, EAST, 3), (0, NORTH, 4)):
        layout.dig(row, old, way, new)
    layout.lock(row, np.array([1]), np.array([EAST]), 0)
    layout.exit[0], layout.keys[0, key] = 3, 0
    return layout


def test_the_certificate_is_the_shortest_solution():
    assert Escapes(corridor(key=4), 99).solutions == [[NORTH, SOUTH, EAST, EAST, EAST]]
    assert Escapes(corridor(key=1), 99).solutions == [[EAST, EAST, EAST]]


def test_a_key_behind_its_own_lock_is_rejected():
    with pytest.raises(Unsolvable, match="behind its own lock"):
        Escapes(corridor(key=2), 99)


def test_a_lock_holds_until_its_key_is_brought_and_detours_cost_efficiency():
    batch, rewards = Escapes(corridor(key=4), 99), []
    for action, legal in zip(
        [EAST, EAST, WEST, NORTH, SOUTH, EAST, EAST, EAST], "10111111", strict=True
    ):
        assert batch.observe().mask[0, action] == int(legal)
        outcome = batch.step(np.array([action]), np.array([True]))
        rewards.append(outcome.reward[0])
    assert rewards == pytest.approx([0.05, 0, 0, 0.15, 0, 0, 0.05, 1.05])
    assert outcome.metrics["efficiency"][0] == 5 / 8


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"size": 3, "locks": 4}, "takes 0 to 3 locks; 4 need size 4"), ({"size": 1}, "from 2 to 16")],
)
def test_impossible_settings_say_what_is_possible(options, cause):
    with pytest.raises(LesionError, match=cause):
        builders.task(LOCKS, **options)


def move_everything(walk, rng):
    walk.layout.places += 7


def renumber_rooms(walk, rng):
    layout, new = walk.layout, rng.permutation(walk.layout.keys.shape[1])
    for name in ("neighbours", "locks", "keys", "decor", "places"):
        setattr(layout, name, getattr(layout, name)[:, np.argsort(new)])
    layout.neighbours = np.where(layout.neighbours == NOTHING, NOTHING, new[layout.neighbours])
    layout.exit, walk.place = new[layout.exit], new[walk.place]


def replace_other_rooms(walk, rng):
    other = generate(rng.integers(10**6, size=len(walk.place)), 4, 2)
    far = np.arange(16) != walk.place[:, None]
    for name in ("neighbours", "locks", "keys", "decor"):
        getattr(walk.layout, name)[far] = getattr(other, name)[far]


def move_the_exit(walk, rng):
    walk.layout.exit = np.where(walk.layout.exit == walk.place, walk.place, (walk.place + 1) % 16)


@pytest.mark.parametrize(
    "change", [move_everything, renumber_rooms, replace_other_rooms, move_the_exit]
)
def test_nothing_hidden_reaches_the_observation_or_the_mask(change):
    batch, rng = Escapes(generate(np.arange(40), 4, 2), 99), np.random.default_rng(0)
    for _ in range(30):
        frame, changed = batch.observe(), deepcopy(batch)
        change(changed.walk, rng)
        assert repr(changed.walk.layout) != repr(batch.walk.layout)
        np.testing.assert_equal(vars(changed.observe()), vars(frame))
        batch.step((frame.mask * rng.random(frame.mask.shape)).argmax(axis=1), np.ones(40, bool))


def errand(seed, cue, choice, detour=4):
    env = gymnasium.make(DOOR, detour=detour)
    (observation, info), steps, over = env.reset(seed=seed, options={"cue": cue}), [], False
    while not over:
        steps.append((observation, info))
        action = DIRECTIONS.index(choice) if info["decision"] else info["action_mask"].argmax()
        observation, reward, over, _, info = env.step(action)
    return steps, room.decode(observation), reward


@pytest.mark.parametrize("detour", [1, 4, 9])
@pytest.mark.parametrize("choice", DIRECTIONS)
def test_the_doors_arm_is_hidden_from_leaving_the_hub_to_the_end_of_the_chosen_arm(detour, choice):
    plays = {cue: errand(detour, cue, choice, detour) for cue in DIRECTIONS}
    hidden = [
        [
            (seen.tolist(), info["action_mask"].tolist())
            for seen, info in steps
            if not info["cue_visible"]
        ]
        for steps, _, _ in plays.values()
    ]
    assert len(hidden[0]) == 2 * (detour + 1) + 1
    assert all(one == hidden[0] for one in hidden)
    for cue, (steps, end, reward) in plays.items():
        assert room.decode(steps[0][0])["locked"] == [cue]
        (at_hub,) = (seen for seen, info in steps if info["decision"])
        assert room.decode(at_hub)["passage"] == list(DIRECTIONS)
        assert room.decode(at_hub)["here"] == ["held key"]
        assert (reward, end["unlockable"]) == ((1, [cue]) if cue == choice else (0, []))


@pytest.mark.parametrize("task_id", [builders.SEAL, LOCKS, DOOR])
def test_the_observer_maps_just_the_rooms_that_were_seen(task_id):
    env, rng = gymnasium.make(task_id).unwrapped, np.random.default_rng(1)
    for seed in range(5):
        (observation, info), observer, over = env.reset(seed=seed), Observer(), False
        observer.see(observation)
        start, visited = np.array(env.world().agent), {env.world().agent}
        while not (over or info.get("decision")):
            observation, _, ended, cut, info = env.step(
                rng.choice(np.flatnonzero(info["action_mask"]))
            )
            observer.see(observation)
            visited.add(env.world().agent)
            over = ended or cut
        truth, drawn = env.world(), observer.map
        assert {tuple(start + p): ways for p, ways in drawn.rooms.items()} == {
            p: truth.rooms[p] for p in visited
        }
        assert {(tuple(start + p), way) for p, way in drawn.locks} == {
            (p, way) for p, way in truth.locks if p in visited
        }


@pytest.mark.parametrize("last_move", [True, False])
def test_the_answers_escape_and_the_last_move_shows_only_if_asked_for(last_move):
    task = builders.task("lesion/Locks-v0", size=5, locks=2, last_move=last_move, answers=True)
    batch, active = task.start(np.arange(200), [None] * 200), np.ones(200, bool)
    columns, shown = [name.startswith("last move") for name in room.CHANNELS], False
    while active.any():
        frame = batch.observe()
        shown |= frame.observation[:, columns].any()
        outcome = batch.step(frame.answer, active)
        assert not (active & outcome.truncated).any()
        active &= ~outcome.terminated
    assert shown == last_move
