"""The T-maze as a real MiniGrid environment."""

from typing import Any

import numpy as np
from gymnasium import spaces
from minigrid.core.constants import IDX_TO_COLOR, OBJECT_TO_IDX
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.core.world_object import Ball, Goal, Key, Wall
from minigrid.minigrid_env import MiniGridEnv

from lesion.replications.tmaze import task as layout
from lesion.replications.tmaze.task import ARM_ROWS, AXIS, CUE_COLUMN, CUES

Info = dict[str, Any]


class _WalkableKey(Key):
    def can_overlap(self) -> bool:
        return True


class _WalkableBall(Ball):
    def can_overlap(self) -> bool:
        return True


class TMazeEnv(MiniGridEnv):
    """A corridor with a key or a ball on its axis, and a goal in each arm at its end.

    Observation: MiniGrid's own. Corridor length and wall colours follow from the seed.
    Actions: turn left, turn right, move forward. Nothing can be picked up, since MiniGrid
    draws what the agent carries. The cue leaves the grid when the agent steps on it.
    Rewards: 0.02 for each new column; MiniGrid's 1 − 0.9 steps / limit for the cue's arm.
    Endings: either arm, or the time limit.
    """

    metadata = {"render_modes": ["rgb_array", "ansi"], "render_fps": 4}

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.options = layout.TMazeOptions.parse(options)
        super().__init__(
            MissionSpace(mission_func=lambda: layout.MISSION),
            width=self.options.width,
            height=layout.HEIGHT,
            max_steps=self.options.time_limit,
            agent_view_size=self.options.view,
            render_mode=render_mode,
        )
        self.action_space = spaces.Discrete(3)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        self._seed, self._requested_cue = seed, (options or {}).get("cue")
        observation, _ = super().reset(seed=seed)
        return observation, {**self._labels(observation), "cue": CUES[self.cue]}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        if not self.action_space.contains(int(action)):
            raise ValueError(f"the action should be 0, 1 or 2, but is {action}")
        if self.options.commit and self.agent_pos[0] == self.junction and self.agent_dir % 2:
            action = layout.FORWARD
        observation, reward, terminated, truncated, _ = super().step(action)
        column, row = self.agent_pos
        if column == CUE_COLUMN:  # MiniGrid never shows the agent's own cell, so the view stands
            self.grid.set(CUE_COLUMN, AXIS, None)
        success = bool(row == ARM_ROWS[self.cue])
        gain = float(reward) if success else 0.0
        if column > self.furthest:
            gain += layout.PROGRESS_REWARD
        self.furthest: int = max(self.furthest, column)
        info = {**self._labels(observation), "is_success": success}
        return observation, float(gain), terminated, truncated, info

    def render(self) -> Any:
        return self.pprint_grid() if self.render_mode == "ansi" else super().render()

    def _gen_grid(self, width: int, height: int) -> None:
        seed = self._rand_int(0, 2**31) if self._seed is None else self._seed
        self.cue = (
            seed % len(CUES) if self._requested_cue is None else CUES.index(self._requested_cue)
        )
        self.junction = int(self.options.junctions(np.array([seed]))[0])
        self.grid = Grid(width, height)
        for column, colour in enumerate(self.options.wall_colours(np.array([seed]))[0]):
            for row in range(height):
                corridor = row == AXIS and layout.START <= column <= self.junction
                wall = Wall(IDX_TO_COLOR[colour]) if row in ARM_ROWS else Wall()
                self.grid.set(column, row, None if corridor else wall)
        for row in ARM_ROWS:
            self.grid.set(self.junction, row, Goal())
        cue_class = _WalkableKey if CUES[self.cue] == "key" else _WalkableBall
        self.grid.set(CUE_COLUMN, AXIS, cue_class("green"))
        self.agent_pos, self.agent_dir = (layout.START, AXIS), layout.EAST
        self.furthest = layout.START

    def _labels(self, observation: Any) -> Info:
        """The step's `info`: whether the cue is in view, whether the agent is at the junction, and
        the correct turn if it faces east there."""
        shown = np.isin(observation["image"][..., 0], [OBJECT_TO_IDX[cue] for cue in CUES])
        deciding = tuple(self.agent_pos) == (self.junction, AXIS)
        labels: Info = {"cue_visible": bool(shown.any()), "decision": deciding}
        if deciding and self.agent_dir == layout.EAST:
            labels["answer"] = layout.LEFT if CUES[self.cue] == "key" else layout.RIGHT
        return labels
