"""The cheese maze as a Gymnasium environment."""

import numpy as np

from lesion.tasks.cheese.rules import Chases, Cheese
from lesion.tasks.cheese.scenes import ABSENT, MOVES
from lesion.tasks.single import SingleEnv

_OPEN, _WALL, _CHEESE, _MOUSE = range(4)
_COLOURS = np.array([(240, 240, 240), (90, 94, 100), (230, 159, 0), (0, 114, 178)], np.uint8)


class CheeseEnv(SingleEnv[Chases]):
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
        scenes = self.batch.scenes
        cells = np.where(scenes.walls[0], _WALL, _OPEN)
        if scenes.cheese[0, 0] != ABSENT:
            cells[*scenes.cheese[0]] = _CHEESE
        cells[*scenes.mouse[0]] = _MOUSE
        return cells.T[::-1]


def _enlarged(image: np.ndarray) -> np.ndarray:
    factor = 320 // len(image)
    return image.repeat(factor, axis=0).repeat(factor, axis=1)
