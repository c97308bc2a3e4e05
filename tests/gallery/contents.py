"""Draws agents of which it is known what they remember, from how far back, and in which units.

At each step the task shows several streams of random numbers. The right action is the sign of one
stream `lag` steps ago. The agent keeps that stream in a delay line, keeps a decoy that it never
reads, and has further units of noise. `draw(n)` crosses the settings below; the tests judge a
sample of draws, and benchmarks/verdicts.py judges more.
"""

import warnings
from dataclasses import dataclass

import gymnasium
import numpy as np
from gymnasium import spaces

import lesion

PARTS = ("signal", "decoy", "ignored", "noise")
SIGNAL, DECOY, IGNORED, NOISE = range(4)
# By variable: whether the state holds it beyond the observation, and whether the agent uses that.
VARIABLES = {
    "used": (True, True),
    "unused": (True, False),
    "neither": (False, False),
    "visible": (False, False),
}
QUESTIONS = ("lag", "remembers", "holds", "uses", "units", "rank")
SETTINGS = {
    "lag": [1, 2, 3, 5, 8, 12],
    "width": [32, 64, 128],
    "rotated": [False, True],
    "values": ["signs", "normal"],
    "actions": ["discrete", "discrete", "logits", "sampled", "box"],
    "keyed": [False, False, True],
    "length_varies": [False, True],
    "scale": [0.01, 1, 100],
    "clock": [False, True],
    "is_success": [True, False],
}


@dataclass(frozen=True)
class Case:
    lag: int = 3
    width: int = 32
    rotated: bool = False
    """The state is turned so that every unit has a share in all that it keeps."""
    values: str = "signs"
    actions: str = "discrete"
    """With `logits` it gives them too; with `sampled` it draws from them."""
    keyed: bool = False
    """The observation is a Dict."""
    length_varies: bool = False
    scale: float = 1
    """Of the state."""
    clock: bool = False
    is_success: bool = False
    seed: int = 0

    def env(self):
        return Streams(self)

    @property
    def places(self):
        """The unit of each thing that the state keeps, unless it is rotated."""
        return np.random.default_rng(self.seed).permutation(self.width)

    @property
    def line(self):
        return set(self.places[: self.lag].tolist())

    @property
    def task(self):
        parts = {name: name if self.keyed else place for place, name in enumerate(PARTS)}
        return {"parts": parts, "variables": list(VARIABLES)}


def draw(number):
    rng = np.random.default_rng(number)
    drawn = {name: values[rng.integers(len(values))] for name, values in SETTINGS.items()}
    return Case(**drawn, seed=number)


def examine(case, episodes=100, **study):
    """With only the part of the battery that is judged here, unless `study` says otherwise."""
    remembers = {"do": "swap", "into": "memory", "during": "all", "part": list(PARTS)}
    analyses = {name: {"do": name} for name in ("profile", "variables", "units")}
    own = {"task": case.task, "conditions": {"remembers": remembers}, "analyses": analyses}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return lesion.examine(case.env, Planted(case), episodes=episodes, **own | study)


def judge(case, episodes=100):
    """(question, what was asked, `right`, `wrong` or `undecided`, what was said)"""
    tables = examine(case, episodes)

    def marked(true, said):
        if said not in ("yes", "no"):
            return "undecided"
        return "right" if (said == "yes") == true else "wrong"

    def exact(right):
        return "right" if right else "wrong"

    cells = tables["profile"].query("estimate > 0")
    found = list(zip(cells["part"], cells["lag"], strict=True))
    yield "lag", "", exact(found == [("signal", case.lag)]), found
    for row in tables["reliance"].itertuples():
        yield "remembers", row.level, marked(row.level == "part=signal", row.verdict), row.note
    for row in tables["variables"].itertuples():
        true = VARIABLES[row.variable][row.question == "uses"]
        yield row.question, row.variable, marked(true, row.verdict), row.note
    needed = tables["analyses"].query("analysis == 'units' and level == ''")
    needed = dict(zip(needed["metric"], needed["estimate"], strict=True))
    if not case.rotated:
        top = set(tables["units"].query("rank <= @case.lag")["unit"])
        yield "units", "", exact(top == case.line and needed.get("units_90") == 1), (top, needed)
    # One stage of the line is enough: all that follows it is then the donor's.
    yield "rank", "", exact(needed.get("rank_50") == 1), needed


class Streams(gymnasium.Env):
    def __init__(self, case):
        self.case, one = case, spaces.Box(-10, 10, (1,), np.float32)
        whole = spaces.Box(-10, 10, (4,), np.float32)
        self.observation_space = spaces.Dict(dict.fromkeys(PARTS, one)) if case.keyed else whole
        self.action_space = spaces.Box(-1, 1, (1,)) if case.actions == "box" else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        case, rng = self.case, self.np_random
        self.last = case.lag + 12 + int(rng.integers(8)) * case.length_varies
        self.streams = rng.normal(size=(self.last + 1, 4)).astype(np.float32)
        if case.values == "signs":
            self.streams[:, :NOISE] = np.sign(self.streams[:, :NOISE])
        self.time = self.right = 0
        return self._look()

    def step(self, action):
        asked = self.time >= self.case.lag
        right = asked and (np.ravel(action)[0] > 0) == (self._past(SIGNAL) > 0)
        self.time, self.right = self.time + 1, self.right + right
        (observation, info), over = self._look(), self.time == self.last
        if over and self.case.is_success:
            info["is_success"] = self.right > 0.8 * (self.last - self.case.lag)
        return observation, float(right), over, False, info

    def _past(self, stream):
        return self.streams[self.time - self.case.lag, stream]

    def _look(self):
        seen, known = self.streams[self.time], self.time >= self.case.lag
        streams = zip(VARIABLES, (SIGNAL, DECOY, IGNORED), strict=False)
        info = {name: self._past(stream) if known else None for name, stream in streams}
        keyed = {name: seen[[place]] for place, name in enumerate(PARTS)}
        return keyed if self.case.keyed else seen, info | {"visible": seen[IGNORED]}


class Planted:
    """Before it is shuffled or rotated, its state is the signal's line, the decoy's, and noise."""

    def __init__(self, case):
        rng, width = np.random.default_rng(case.seed + 1), case.width
        self.case, self.turn = case, np.eye(width)[case.places]
        if case.rotated:
            self.turn = np.linalg.qr(rng.normal(size=(width, width)))[0]
        self.pitch, self.phase = rng.uniform(1, 50, (2, width - 2 * case.lag))

    def initial_state(self, batch):
        return np.zeros((batch, self.case.width))

    def step(self, observation, state, mask):
        case, lag = self.case, self.case.lag
        seen = np.hstack([observation[name] for name in PARTS]) if case.keyed else observation
        kept = state @ self.turn.T / case.scale
        read = kept[:, lag - 1].round(6)
        noise = np.sin(seen[:, [NOISE]] * self.pitch + self.phase)
        noise[:, 0] = kept[:, 2 * lag] + 1 if case.clock else noise[:, 0]
        lines = seen[:, [SIGNAL]], kept[:, : lag - 1], seen[:, [DECOY]], kept[:, lag : 2 * lag - 1]
        state = np.hstack([*lines, noise]) @ self.turn * case.scale
        if case.actions == "box":
            return np.tanh(read)[:, None], state
        extras = {"logits": np.outer(read, [-3, 3])} if case.actions != "discrete" else {}
        luck = np.random.logistic(size=len(read)) / 6 * (case.actions == "sampled")
        return (read + luck > 0).astype(int), state, extras


def planted_task():
    return Case().env()


def planted_agent():
    return Planted(Case())
