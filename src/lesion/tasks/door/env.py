"""The door task as a Gymnasium environment."""

from lesion.tasks.door.rules import Door, Errands
from lesion.tasks.dungeon.drawing import Map
from lesion.tasks.dungeon.env import DungeonEnv, true_map


class DoorEnv(DungeonEnv[Errands]):
    rules = Door

    def world(self) -> Map:
        return true_map(self.batch.walk)
