import builders
import gymnasium
import numpy as np
import pytest

from lesion.errors import LesionError
from lesion.replications.cheese.scenes import MOVES
from lesion.replications.dungeon.room import NOTHING

CHEESE = "lesion/Cheese-v0"


@pytest.mark.parametrize("size", [3, 7, 15, [5, 9]])
def test_every_maze_is_a_tree_and_its_shortest_path_wins(size):
    batch = builders.task(CHEESE, size=size, time_limit=999).start(np.arange(100), [None] * 100)
    free, rows = ~batch.scenes.walls, np.arange(100)
    links = (free[:, 1:] & free[:, :-1]).sum(axis=(1, 2)) + (free[..., 1:] & free[..., :-1]).sum(
        axis=(1, 2)
    )
    assert (links == free.sum(axis=(1, 2)) - 1).all()
    moves, active = batch.scenes.moves_towards(batch.scenes.cheese), np.ones(100, bool)
    while active.any():
        actions = moves[rows, *batch.scenes.mouse.T]
        assert (actions[active] != NOTHING).all()
        outcome = batch.step(actions, active)
        assert not outcome.truncated.any()
        active &= ~outcome.success


def test_the_cheese_keeps_to_its_region_unless_told_otherwise():
    inside, anywhere = (
        builders.task(CHEESE, region=r).scenes(np.arange(500)) for r in (3, "anywhere")
    )
    assert (inside.cheese.min(), anywhere.cheese.min()) == (4, 0)
    for scenes in (inside, anywhere):
        assert scenes.is_open(scenes.cheese).all()
        assert scenes.is_open(scenes.mouse).all()
        assert scenes.distance().min() >= 1


def test_mouse_cheese_and_walls_can_be_placed():
    options = {"size": 3, "walls": [[1, 0], [1, 1]], "mouse": [0, 0], "cheese": [2, 1]}
    env = gymnasium.make(CHEESE, render_mode="ansi", **options)
    observation, _ = env.reset(seed=0)
    assert env.render() == "...\n.#C\nM#."
    assert [np.argwhere(plane).tolist() for plane in observation.transpose(2, 0, 1)] == [
        [[1, 1], [2, 1]],
        [[2, 0]],
        [[1, 2]],
    ]
    path = ["right", "left", "up", "up", "right", "right", "down"]  # the first two are blocked
    assert [env.step(MOVES.index(move))[1] for move in path] == [0] * 6 + [1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cheese": [1, 1]}, "inside a wall in some mazes; cells with even coordinates"),
        ({"walls": [[2, 2]], "cheese": [2, 2]}, r"\[2, 2\] is inside a wall"),
        ({"cheese": [8, 0]}, "from 0 to 6"),
        ({"size": 8}, "should be odd"),
        ({"pixels": "procgen", "sprites": "nowhere"}, "nowhere"),
    ],
)
def test_impossible_settings(options, cause):
    with pytest.raises(LesionError, match=cause):
        builders.task(CHEESE, **options)
