"""The locks task as a Gymnasium environment."""

from lesion.tasks.dungeon.drawing import Map
from lesion.tasks.dungeon.env import DungeonEnv, true_map
from lesion.tasks.locks.rules import Escapes, Locks


class LocksEnv(DungeonEnv[Escapes]):
    rules = Locks

    def world(self) -> Map:
        return true_map(self.batch.walk)
