"""The study's `witnesses` section."""

from typing import Annotated, Literal, get_args

from pydantic import field_validator

from lesion.study.fields import ONE_OR_MORE, Count, Settings

WitnessKind = Literal["window", "parts", "stand-in", "machine"]
KINDS: tuple[WitnessKind, ...] = get_args(WitnessKind)
_SEARCH_STEPS = 8000  # about how many steps one play of a candidate has
_FEWEST_EPISODES, _MOST_EPISODES = 4, 160


class WitnessSettings(Settings):
    """Which simpler agents to build from each run that has a state."""

    kinds: Annotated[list[WitnessKind], ONE_OR_MORE] = list(KINDS)
    effort: Count = 400
    """The search for each kind stops once it has stepped the agent as often as this many plays of
    its validation episodes would."""

    @field_validator("kinds")
    @classmethod
    def _parts_take_a_window(cls, kinds: list[WitnessKind]) -> list[WitnessKind]:
        if "parts" in kinds and "window" not in kinds:
            raise ValueError("the parts are found within the shortest window, so add window.")
        return kinds


def search_episodes(length: float) -> int:
    """Returns the most validation episodes of that mean length that a candidate is played on."""
    return int(min(max(_SEARCH_STEPS / length, _FEWEST_EPISODES), _MOST_EPISODES))
