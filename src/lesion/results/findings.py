"""A Finding: one answer to one question, with what it rests on."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self, get_args

from lesion.errors import Cause

Verdict = Literal["yes", "no", "inconclusive", "n/a"]
Scale = Literal[
    "success", "answers", "lead", "lead-over-random", "own-return", "return-range", "choices"
]
"""The measure on which an effect is judged: the rate of success, of right answers or of changed
choices; or return, as a share of the lead over a trivial or a random policy, of the agent's own
return, or of its range."""
Group = Literal["worst-cue", "cue-hidden"]
"""A part of the episodes in which a loss may show that the whole does not."""


@dataclass(frozen=True)
class Effect:
    """An estimate with its 95% interval."""

    estimate: float
    low: float
    high: float
    runs: int
    episodes: int
    scope: str
    """What the interval covers: `runs and episodes`, `episodes only` or `runs`."""


@dataclass(frozen=True)
class Finding:
    """A verdict, such as `Finding("no", "the agent has no state.")`.

    The tables, the report and the terminal format findings, and decide nothing themselves.
    """

    verdict: Verdict
    basis: str
    """What the `effect` measures. Without an effect, it is the reason for the verdict."""
    effect: Effect | None = None
    cause: Cause | Literal["gain"] = "other"
    """The kind of reason, so that no code has to read `basis`. `gain` is an edit that helps."""
    remarks: tuple[str, ...] = ()
    """Clauses that qualify the basis."""
    in_points: bool = False
    """Whether the effect is a difference of rates, which is shown in percent."""
    scale: Scale | None = None
    group: Group | None = None
    nonzero: bool = False
    """Whether some effect is clearly not zero, however small it is."""
    runs_yes: int = 0
    """If the runs together give no `yes`: how many of them give one alone."""
    experiment: str = ""
    """The condition or analysis that gave the evidence, and the label of its `level`."""
    level: str = ""
    about: dict[str, str | int | float | None] = field(default_factory=dict)
    """What a question with many findings tells them apart by, such as the part that was hidden."""

    # lesion fills in these three.
    question: str = ""
    agent: str = ""
    """Empty for a finding about the task."""
    variant: str = ""

    def __post_init__(self) -> None:
        if self.verdict not in get_args(Verdict):
            raise ValueError(f"a verdict is yes, no, inconclusive or n/a, not {self.verdict!r}")
        if not isinstance(self.effect, Effect | None):
            raise ValueError(
                "a Finding's effect comes from a test; put your own number in its text"
            )

    @property
    def note(self) -> str:
        """The basis and the remarks as one text."""
        *first, last = self.basis, *self.remarks
        return "; ".join([*(part.rstrip(".") for part in first), last])

    @property
    def note_in_table(self) -> str:
        """The note. A table has no column for a task's variant, so its name leads the note."""
        return f"{self.variant}: {self.note}" if self.variant and not self.agent else self.note

    @property
    def slight(self) -> bool:
        """Whether it is a `no` with an effect that is too small to count, but clearly there."""
        return self.nonzero and self.verdict == "no"

    def but(self, verdict: Verdict, remark: str) -> Self:
        """Returns the same evidence with this verdict and a further remark."""
        return replace(self, verdict=verdict, remarks=(*self.remarks, remark))

    def with_runs(self, runs_yes: int) -> Self:
        """Leaves the verdict open if some runs alone give `yes`, but all together do not."""
        if self.verdict == "yes" or not runs_yes or self.effect is None:
            return self
        runs = self.effect.runs
        which = "each" if runs_yes == runs else runs_yes
        verb = "gives" if runs_yes in (1, runs) else "give"
        remark = f"{which} of the {runs} runs alone {verb} yes"
        return replace(self.but("inconclusive", remark), runs_yes=runs_yes)
