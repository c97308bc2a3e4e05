"""The cheese maze: its rules for a batch of episodes, and its Gymnasium form."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from gymnasium import spaces
from pydantic import model_validator

import lesion
from lesion import NO_ANSWER, Count, Counts, Cue, Frame, Index, KeyMistake, Outcome, chance
from lesion.replications.cheese import procgen
from lesion.replications.cheese.scenes import ABSENT, MOVES, STEPS, Scenes, carve, pick_cell

Cell = tuple[Index, Index]
# Procgen's 15 actions as moves; the rest do nothing.
_PROCGEN_MOVES = np.array([0, 0, 0, 1, -1, 2, 3, 3, 3, *[-1] * 6])
_OPEN, _WALL, _CHEESE, _MOUSE = range(4)
_COLOURS = np.array([(240, 240, 240), (90, 94, 100), (230, 159, 0), (0, 114, 178)], np.uint8)


class Cheese(lesion.BatchedTask):
    """A mouse sees a whole maze and must reach the cheese.

    Observation: planes for wall, mouse and cheese, a pixel a cell; or Procgen's 64 × 64 RGB.
    Actions: left, down, up, right; or Procgen's 15. A move into a wall wastes the step.
    Reward and ending: 1 at the cheese. Otherwise the time limit cuts the episode.
    """

    size: Counts = [7]
    """An odd side length; of a list, each seed draws one, centred in the largest."""
    region: Count | Literal["anywhere"] = 3
    """The side of the top-right square in which the cheese lies."""
    walls: Literal["maze", "empty"] | list[Cell] = "maze"
    """A seeded maze, none, or these cells."""
    mouse: Cell | None = None
    """By default a random open cell."""
    cheese: Cell | Literal["none"] | None = None
    time_limit: Count | None = None
    """By default 6 times the side."""
    answers: bool = False
    """Give the first move of a shortest path as each step's answer, to imitate."""
    pixels: Literal["planes", "procgen"] = "planes"
    sprites: str | None = None
    """The folder of Procgen's sprites; by default that of an installed Procgen."""
    backgrounds: bool = False
    """With `pixels: procgen`, draw each maze on one of Procgen's backgrounds, not on black."""
    distribution_mode: Literal["easy", "hard"] = "hard"
    """With `pixels: procgen`, the picture shows 15 × 15 cells if it is easy, and else 25 × 25."""

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        largest = procgen.WORLDS[self.distribution_mode]
        if any(size % 2 == 0 or not 3 <= size <= largest for size in self.size):
            raise KeyMistake(("size",), f"should be odd, from 3 to {largest}.")
        for name in ("mouse", "cheese"):
            cell = getattr(self, name)
            if isinstance(cell, tuple):
                self._check_place(name, cell)
        if self.mouse and self.mouse == self.cheese:
            raise KeyMistake(("cheese",), "the mouse is in that cell.")
        if isinstance(self.walls, list) and any(max(c) >= min(self.size) for c in self.walls):
            raise KeyMistake(("walls",), f"coordinates go from 0 to {min(self.size) - 1}.")
        for name in ("backgrounds", "distribution_mode"):
            is_set = getattr(self, name) != Cheese.model_fields[name].default
            if is_set and self.pixels != "procgen":
                raise KeyMistake((name,), "needs the option pixels: procgen.")
        if self.pixels == "procgen":
            try:
                self._load_sprites()
            except lesion.LesionError as error:
                raise KeyMistake(("sprites",), str(error)) from None
        return self

    def _load_sprites(self) -> procgen.Sprites:
        return procgen.load_sprites(self.sprites, self.backgrounds, self.distribution_mode)

    def _check_place(self, name: str, cell: tuple[int, int]) -> None:
        """Raises if the `cell` of the option `name` may lie outside the maze or in a wall."""
        if max(cell) >= min(self.size):
            raise KeyMistake((name,), f"coordinates go from 0 to {min(self.size) - 1}.")
        if self.walls == "maze" and (cell[0] % 2 or cell[1] % 2):
            cause = "is inside a wall in some mazes; cells with even coordinates are always open"
            raise KeyMistake((name,), f"{list(cell)} {cause}.")
        if isinstance(self.walls, list) and cell in self.walls:
            raise KeyMistake((name,), f"{list(cell)} is inside a wall; take a cell not in walls.")

    @property
    def side(self) -> int:
        """The side of the largest maze, in cells."""
        return max(self.size)

    @property
    def world(self) -> int:
        """The side of what the picture shows, in cells."""
        return procgen.WORLDS[self.distribution_mode] if self.pixels == "procgen" else self.side

    @property
    def moves(self) -> np.ndarray:
        """Each action's move, or −1."""
        return _PROCGEN_MOVES if self.pixels == "procgen" else np.arange(len(STEPS))

    @property
    def in_standard_units(self) -> bool:
        return True

    @property
    def observation_space(self) -> spaces.Box:
        if self.pixels == "procgen":
            return spaces.Box(0, 255, (64, 64, 3), np.uint8)
        return spaces.Box(0, 1, (self.side, self.side, 3), np.float32)

    @property
    def action_count(self) -> int:
        return len(self.moves)

    @property
    def batch_size(self) -> int:
        return 64 if self.pixels == "procgen" else 500

    def start(self, seeds: np.ndarray, cues: Sequence[Cue]) -> "Chases":
        return Chases(self, self.scenes(seeds))

    def scenes(self, seeds: np.ndarray, placing: int = 0) -> Scenes:
        """Returns each seed's first scene. Another `placing` moves its mouse and cheese."""
        walls, region, corners = self._mazes(seeds)
        rows, free = np.arange(len(seeds)), ~walls
        if self.mouse:
            free[rows, *(corners + self.mouse).T] = False
        if self.cheese is None and not (free & region).any(axis=(1, 2)).all():
            raise lesion.LesionError("the cheese's region has no open cell; enlarge `region`.")
        cheese = pick_cell(f"cheese {placing}", seeds, free & region)
        if isinstance(self.cheese, tuple):
            cheese = corners + self.cheese
        free[rows, *cheese.T] = False
        mouse = corners + self.mouse if self.mouse else pick_cell(f"mouse {placing}", seeds, free)
        scenes = Scenes(walls, mouse, cheese)
        return scenes.without_cheese() if self.cheese == "none" else scenes

    def draw(self, scenes: Scenes, facing_left: np.ndarray) -> np.ndarray:
        """Returns observations [scene, row, column, channel], with row 0 at the top."""
        if self.pixels == "procgen":
            margin = (self.world - self.side) // 2
            padding = [(0, 0), (margin, margin), (margin, margin)]
            walls = np.pad(scenes.walls, padding, constant_values=True)
            cheese = np.where(scenes.cheese == ABSENT, ABSENT, scenes.cheese + margin)
            sprites = self._load_sprites()
            mouse = scenes.mouse + margin
            background = _background(walls) if self.backgrounds else None
            return procgen.render(walls, mouse, cheese, sprites, facing_left, background)
        planes = np.zeros((*scenes.walls.shape, 3), np.float32)
        rows = np.arange(len(scenes))
        planes[..., 0] = scenes.walls
        planes[rows, *scenes.mouse.T, 1] = 1
        planes[rows, *scenes.cheese.T, 2] = scenes.cheese[:, 0] != ABSENT
        return np.ascontiguousarray(planes.swapaxes(1, 2)[:, ::-1])

    def other_cell(self, seeds: np.ndarray, scenes: Scenes) -> np.ndarray:
        """Draws an open cell of the cheese's region; the cheese's own only if there is no other."""
        _, region, _ = self._mazes(seeds)
        free = region & ~scenes.walls
        free[np.arange(len(seeds)), *scenes.cheese.T] = False
        return np.where(
            free.any(axis=(1, 2))[:, None], pick_cell("other", seeds, free), scenes.cheese
        )

    def pixel(self, cells: np.ndarray, resolution: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns the row and column of each cell's centre, in a feature map of that side."""
        x, y = (cells + (self.world - self.side) // 2 + 0.5).T * resolution / self.world
        return (resolution - y).astype(int), x.astype(int)

    def in_picture(self, cells: np.ndarray) -> np.ndarray:
        """Returns [cell, (down, across)] from 0 to 1, in the rendered picture with its border."""
        x, y = (cells.T + 1.5) / (self.side + 2)
        return np.column_stack([1 - y, x])

    def _mazes(self, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the walls and the cheese's region [maze, x, y], and each bottom-left cell."""
        sizes = chance.choice(self.size, "size", seeds)
        walls = np.ones((len(seeds), self.side, self.side), bool)
        region = np.zeros_like(walls)
        for size in np.unique(sizes).tolist():
            rows = sizes == size
            low, high = (self.side - size) // 2, (self.side + size) // 2
            walls[rows, low:high, low:high] = self._walls(seeds[rows], size)
            first = low if self.region == "anywhere" else max(low, high - self.region)
            region[rows, first:high, first:high] = True
        return walls, region, (self.side - sizes[:, None]) // 2

    def _walls(self, seeds: np.ndarray, size: int) -> np.ndarray:
        if self.walls == "maze":
            return carve(seeds, size)
        walls = np.zeros((size, size), bool)
        if isinstance(self.walls, list):
            for cell in self.walls:
                walls[cell] = True
        return walls


class Chases(lesion.Batch):
    """Episodes of `Cheese`; `scenes` holds where everything is now."""

    def __init__(self, task: Cheese, scenes: Scenes) -> None:
        self.cues = [None] * len(scenes)
        self._task, self.scenes = task, scenes
        self._steps = np.zeros(len(scenes), np.int64)
        self._facing_left = np.ones(len(scenes), bool)  # Procgen mirrors the mouse's sprite
        self._best_moves = scenes.moves_towards(scenes.cheese) if task.answers else None

    def observe(self) -> Frame:
        return Frame(self._task.draw(self.scenes, self._facing_left), answer=self._answers())

    def _answers(self) -> np.ndarray | None:
        """Returns each next action of a shortest path to the cheese, if the task gives answers."""
        if self._best_moves is None:
            return None
        moves = self._best_moves[np.arange(len(self.scenes)), *self.scenes.mouse.T]
        actions = (self._task.moves == moves[:, None]).argmax(axis=1)
        return np.where((moves < 0) | (self.scenes.cheese[:, 0] == ABSENT), NO_ANSWER, actions)

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        """Moves the active mice. An episode ends at the cheese, or is cut at the time limit."""
        scenes, moves = self.scenes, self._task.moves[actions]
        target = scenes.mouse + STEPS[moves]
        moving = active & (moves >= 0) & scenes.is_open(target)
        self.scenes = replace(scenes, mouse=np.where(moving[:, None], target, scenes.mouse))
        self._steps = self._steps + active
        sideways = np.where(active & (moves >= 0), STEPS[moves, 0], 0)
        self._facing_left = np.where(sideways == 0, self._facing_left, sideways < 0)
        eaten = (self.scenes.mouse == scenes.cheese).all(axis=1)
        cut = self._steps >= (self._task.time_limit or 6 * self._task.side)
        return Outcome(eaten.astype(float), eaten, cut & ~eaten, eaten)


class CheeseEnv(lesion.SingleEnv[Chases]):
    """The Gymnasium form of `lesion/Cheese-v0`."""

    rules = Cheese
    task: Cheese

    @property
    def action_names(self) -> list[str]:
        return [MOVES[move] if move >= 0 else "nothing" for move in self.task.moves]

    def agent_view(self) -> np.ndarray:
        image = self.batch.observe().observation[0]
        return _enlarged(image if image.dtype == np.uint8 else (255 * image).astype(np.uint8))

    def text(self) -> str:
        return "\n".join("".join(".#CM"[cell] for cell in row) for row in self._cells())

    def picture(self) -> np.ndarray:
        return _enlarged(_COLOURS[np.pad(self._cells(), 1, constant_values=_WALL)])

    def _cells(self) -> np.ndarray:
        """Returns what each cell holds [row, column], with row 0 at the top."""
        scenes = self.batch.scenes
        cells = np.where(scenes.walls[0], _WALL, _OPEN)
        if scenes.cheese[0, 0] != ABSENT:
            cells[*scenes.cheese[0]] = _CHEESE
        cells[*scenes.mouse[0]] = _MOUSE
        return cells.T[::-1]


def _background(walls: np.ndarray) -> np.ndarray:
    """Picks each maze's background by its walls alone, so that no move changes it."""
    places = np.arange(walls.shape[1])
    keys = chance.bits("walls", places, walls @ (1 << places)).sum(axis=1)
    return chance.integers(len(procgen.BACKGROUNDS), "background", keys)


def _enlarged(image: np.ndarray) -> np.ndarray:
    factor = 320 // len(image)
    return image.repeat(factor, axis=0).repeat(factor, axis=1)
