"""What pilot runs found, and the settings that follow from their validation scores.

A recipe is a named set of training settings. In a race, recipes train side by side in rounds, and
those that fall behind drop out.
"""

from collections.abc import Collection, Sequence
from math import hypot
from typing import Self

from lesion.files import Record
from lesion.rollout.trace import Scores
from lesion.study.conditions import Point

RACE_EPISODES = 32
_RACES_PER_RUN = 10  # a recipe races for at most a tenth of a full run's steps
_SHORTEST_ROUND = 3000  # steps
_CLEAR_GAP = 3  # standard errors


class RoundScore(Record):
    """One recipe in one round of a race: its validation return after `steps` steps."""

    steps: int
    mean: float | None
    """None if it has diverged."""
    error: float = 0.0
    """The standard error of that mean, over episodes."""


Race = dict[str, list[RoundScore]]
"""By recipe, the rounds that it took part in."""


def rounds(full_run_steps: int) -> list[int]:
    """The step at which each round ends. They double, up to a tenth of a full run's steps."""
    ends = [max(1, full_run_steps // _RACES_PER_RUN)]
    while ends[0] // 2 >= _SHORTEST_ROUND:
        ends.insert(0, ends[0] // 2)
    # Dropping out takes two rounds, so a race of two would save nothing over a race of one.
    return ends if len(ends) > 2 else ends[-1:]


def contenders(race: Race, rounds_done: int) -> list[str]:
    """The recipes that go on after `rounds_done`; none if only one is left. It takes two rounds
    of being clearly behind to drop out, since a run's early progress comes in leaps."""
    left = [name for name, scores in race.items() if len(scores) >= rounds_done]
    if rounds_done >= 2:
        keeping_up = _near_best(race, rounds_done - 1) + _near_best(race, rounds_done - 2)
        left = [name for name in left if name in keeping_up]
    return left if len(left) > 1 else []


def winner(race: Race, barred: Collection[str] = ()) -> str:
    """The first recipe that is not `barred`, and is not clearly behind in the last round."""
    race = {name: scores for name, scores in race.items() if name not in barred}
    last_round = max(map(len, race.values())) - 1
    leaders = _near_best(race, last_round) or list(race)  # all may have diverged
    return leaders[0]


def _near_best(race: Race, round_index: int) -> list[str]:
    """The recipes that are within a few standard errors of the best in that round."""
    played = {
        name: scores[round_index] for name, scores in race.items() if len(scores) > round_index
    }
    finite = {name: (s.mean, s.error) for name, s in played.items() if s.mean is not None}
    best, best_error = max(finite.values(), default=(0, 0))
    return [
        name
        for name, (mean, error) in finite.items()
        if best - mean <= _CLEAR_GAP * hypot(best_error, error)
    ]


class Pilot(Record):
    """`pilots/<agent>/<number>.json`: one combination of the values to tune."""

    values: Point
    allowance: int
    """The steps of a full run, of which a race may take a share."""
    race: Race = {}
    """For `recipe: auto`, each recipe's rounds."""
    recipes: dict[str, Point] = {}
    """Each recipe's settings, by dotted key."""
    short_sighted: list[str] = []
    """The recipes that cannot win, since the task's rewards come too late for their discount."""
    best: Scores | None = None
    """The scores of a full run's selected checkpoint, if values are tuned."""
    diverged: bool = False
    steps: int = 0
    """The number of steps that it trained for in all."""

    @property
    def recipe(self) -> str | None:
        """The name of the race's winner; without a race, that of the first recipe if there is
        one."""
        if self.race:
            return winner(self.race, self.short_sighted)
        return next(iter(self.recipes), None)

    @property
    def race_followed_rules(self) -> bool:
        """Whether each recipe trained in full for just the rounds that `contenders` gives it."""
        ends = rounds(self.allowance)
        rounds_due = dict.fromkeys(self.recipes, 0) if self.race else {}
        for rounds_done in range(len(ends)):
            for name in contenders(self.race, rounds_done):
                rounds_due[name] = rounds_done + 1
        for scores in self.race.values():
            for score, end in zip(scores, ends, strict=False):
                if score.mean is not None and score.steps < end:
                    return False
        return rounds_due == {name: len(scores) for name, scores in self.race.items()}

    @property
    def settings(self) -> Point:
        """Its recipe's settings, overruled by its own `values`."""
        return self.recipes.get(self.recipe or "", {}) | self.values


class Tuning(Record):
    """An agent's pilots, and the number of the one whose settings its runs take."""

    pilots: list[Pilot]
    chosen: int

    @classmethod
    def of(cls, pilots: Sequence[Pilot], by: Sequence[str]) -> Self:
        """Chooses the best pilot by these validation scores, in order; of equals, the first that
        finished."""

        def sort_key(number: int) -> list[float]:
            scores = (pilots[number].best or Scores()).by_name()
            if scores["smin"] is None:  # the success rate of the worst cue
                scores["smin"] = scores["success"]
            return [*(scores[key] or 0 for key in by), not pilots[number].diverged]

        return cls(pilots=list(pilots), chosen=max(range(len(pilots)), key=sort_key))

    @property
    def settings(self) -> Point:
        return self.pilots[self.chosen].settings
