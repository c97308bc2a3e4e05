"""Which slots of an agent's window hold steps that showed the cue."""

import numpy as np

from lesion.rollout.hooks import Hook, Now


class CueSteps:
    """Watches a play. Put its `hook` before those that ask it."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._shown: dict[int, np.ndarray] = {}
        self.hook = Hook("", self._note, lambda values, episodes, step: None)

    def in_window(self, episodes: np.ndarray, step: int, window: int) -> np.ndarray:
        """[episode, slot], oldest first, for the window that enters `step`."""
        blank = np.zeros(self._count, bool)
        slots = [self._shown.get(past, blank)[episodes] for past in range(step - window, step)]
        return np.stack(slots, axis=1)

    def _note(self, now: Now) -> np.ndarray:
        if now.frame.cue_visible is not None:
            shown = self._shown.setdefault(now.step, np.zeros(self._count, bool))
            shown[now.episodes] = now.frame.cue_visible
        return np.zeros_like(now.active)
