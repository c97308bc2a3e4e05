"""The binding task as a Gymnasium environment."""

import numpy as np
from PIL import Image, ImageDraw

from lesion.tasks.binding.rules import BLANK, Binding, Sequences
from lesion.tasks.single import SingleEnv

_COLUMNS, _CELL_WIDTH, _CELL_HEIGHT = 6, 104, 56


class BindingEnv(SingleEnv[Sequences]):
    rules = Binding

    def text(self) -> str:
        return f"step {self.batch.time[0]}: {self._token(self.batch.time[0])}"

    def picture(self) -> np.ndarray:
        """The tokens so far, with the current one lit."""
        count = self.batch.last[0] + 1
        size = (_COLUMNS * _CELL_WIDTH, -(-count // _COLUMNS) * _CELL_HEIGHT)
        image = Image.new("RGB", size, "white")
        draw = ImageDraw.Draw(image)
        for step in range(count):
            x, y = step % _COLUMNS * _CELL_WIDTH, step // _COLUMNS * _CELL_HEIGHT
            colour = "#f7e7a8" if step == self.batch.time[0] else "#e6e8eb"
            draw.rectangle((x + 2, y + 2, x + _CELL_WIDTH - 3, y + _CELL_HEIGHT - 3), colour)
            if step <= self.batch.time[0]:
                centre = (x + _CELL_WIDTH / 2, y + _CELL_HEIGHT / 2)
                draw.text(centre, self._token(step), "#22252a", anchor="mm", font_size=28)
        return np.array(image)

    def _token(self, step: int) -> str:
        key, value = self.batch.keys[0, step], self.batch.values[0, step]
        return "-" if key == BLANK else f"k{key}={'?' if value == BLANK else value}"
