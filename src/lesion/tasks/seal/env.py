"""The seal task as a Gymnasium environment."""

from itertools import pairwise

import numpy as np

from lesion.tasks.dungeon import drawing, room
from lesion.tasks.seal.rules import Corridors, Seal
from lesion.tasks.single import SingleEnv


class SealEnv(SingleEnv[Corridors]):
    rules = Seal

    def text(self) -> str:
        return room.describe(self.batch.observe().observation[0])

    def picture(self) -> np.ndarray:
        places = self._corridor()
        here = places[self.batch.position[0]]
        canvas = drawing.Canvas(places)
        for start, end in pairwise(places):
            canvas.passage(start, end)
        for place in places:
            canvas.square(place)
        canvas.square(places[0], drawing.LIT)
        canvas.square(places[-1], drawing.ALTAR)
        canvas.disc(here, drawing.AGENT)
        seen = room.decode(self.batch.observe().observation[0])
        canvas.caption(f"seal: {''.join(seen['seal']) or 'not visible'}")
        return canvas.pixels()

    def _corridor(self) -> np.ndarray:
        places, move = [np.zeros(2, int)], np.array([room.NOTHING])
        for position in range(self.batch.delays[0]):
            move = self.batch.heading(np.array([position]), move)
            places.append(places[-1] + room.OFFSETS[move[0]])
        return np.array(places)
