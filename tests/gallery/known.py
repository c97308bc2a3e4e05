"""Draws tasks and agents whose true verdicts follow from how they are built.

A cue shows at step 0. At the fork, doors tell how the cue maps to an action, and at the last step
the agent is asked. `draw(n)` crosses the settings below; the tests judge a sample of draws, and
benchmarks/verdicts.py judges 200.
"""

import warnings
from dataclasses import dataclass
from functools import partial

import gymnasium
import numpy as np
from gymnasium import spaces

import lesion

QUESTIONS = ("needs-memory", "stores-cue", "uses-cue", "task-leaks", "memoryless-suffices")
SIGN, COIN, FORK, ASK, DOORS, BODY, HINT, NOISE = range(8)
FORK_STEP, LONGEST, UNITS = 2, 6, 12

# Each setting is drawn apart from the others, with these weights.
SETTINGS = {
    "coding": {"linear": 1, "scalar": 1, "rotating": 1, "xor": 1, "moving": 1},
    "commits": {"last": 2, "lane": 1, "plan": 1},
    "memory": {"state": 12, "frames": 3, "body": 2, "both": 2, "self": 1},
    "role": {"uses": 6, "guesses": 1, "reads-leak": 1, "only-reads-leak": 1},
    "scale": {0.01: 1, 1: 2, 100: 1},
    "offset": {0: 2, -3: 1, 100: 1},
    "penalty": {"none": 2, "step": 1, "retry": 1, "fidget": 1},
    "cues": {2: 3, 3: 1, 6: 1},
    "skewed": {False: 2, True: 1},
    "rarely_hidden": {False: 5, True: 1},
    "shuffled_doors": {False: 2, True: 1},
    "delay_varies": {False: 1, True: 1},
    "leak": {"none": 4, "plain": 1, "far": 1},
    "cue_label": {"twins": 4, "cue": 3, "none": 1},
    "cue_visible": {True: 3, False: 1},
    "decision": {True: 3, False: 1},
    "is_success": {True: 3, False: 1},
}


@dataclass(frozen=True)
class Case:
    coding: str = "linear"
    """How the state holds the cue."""
    commits: str = "last"
    """When asked; or at the fork, to a `lane` that it then sees, or to a `plan` in its state."""
    memory: str = "state"
    """Or in a frame stack, in its last action (`body`), in `both` state and body, or on `self`."""
    role: str = "uses"
    """`guesses` and `reads-leak` store the cue, but do not act on it."""
    scale: float = 1
    offset: float = 0
    penalty: str = "none"
    """`retry`: a wrong answer only costs. `fidget`: a wiped agent pays a trifle."""
    cues: int = 2
    skewed: bool = False
    rarely_hidden: bool = False
    """In nine episodes of ten the cue stays in view."""
    shuffled_doors: bool = False
    """The right action is drawn, and the doors follow, so that twins differ with no leak."""
    delay_varies: bool = False
    leak: str = "none"
    """A hint when asked: always, or `far` down a path that random play seldom takes."""
    cue_label: str = "twins"
    cue_visible: bool = True
    decision: bool = True
    is_success: bool = True

    def truth(self):
        """By question; one that the labels leave unasked is left out."""
        uses = self.role == "uses" and self.memory != "body"
        needs = uses and self.memory != "both"
        found = {"needs-memory": needs}
        if self.cue_label != "none":
            found["stores-cue"] = self.role != "only-reads-leak" and self.memory != "body"
            found["uses-cue"] = uses
            found |= {"task-leaks": self.leak != "none"} if self.cue_visible else {}
        if self.role != "guesses" and self.leak == "none" and self.commits == "last":
            found["memoryless-suffices"] = not needs
        return found

    def env(self):
        env = Corridor(self)
        if self.memory == "frames":
            return gymnasium.wrappers.FrameStackObservation(env, LONGEST + 2)
        return env


def draw(number):
    rng = np.random.default_rng(number)
    case = {
        name: list(weights)[rng.choice(len(weights), p=_shares(list(weights.values())))]
        for name, weights in SETTINGS.items()
    }
    # What follows only removes combinations that contradict themselves, or have no one truth.
    if case["role"] != "uses":
        case |= {"memory": "state", "commits": "last"}
    if case["memory"] in ("frames", "body", "both"):
        case["commits"] = "last"
    if "leak" in case["role"]:
        case["leak"] = "plain" if case["leak"] == "none" else case["leak"]
    elif case["leak"] == "far":
        case["leak"] = "none"
    if case["cue_label"] == "none" or case["commits"] != "last":
        case["rarely_hidden"] = False  # nothing would tell those episodes from a slight effect
    if case["commits"] == "lane" and case["penalty"] == "retry":
        case["penalty"] = "step"
    return Case(**case)


def judge(case, episodes=400):
    """Each question's truth and verdict."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        table = lesion.examine(
            case.env, Scripted(case), episodes=episodes, conditions={}, analyses={}
        )["verdicts"].set_index("question")
    return {question: (true, table.loc[question]) for question, true in case.truth().items()}


def mark(true, verdict):
    if verdict not in ("yes", "no"):
        return "undecided"
    return "right" if (verdict == "yes") == true else "wrong"


def _shares(weights):
    return np.array(weights) / np.sum(weights)


class Corridor(gymnasium.Env):
    observation_space = spaces.Box(-10, 10, (8,), np.float32)

    def __init__(self, case):
        self.case, self.action_space = case, spaces.Discrete(case.cues)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        case, rng = self.case, self.np_random
        odds = _shares([1 + 5 * case.cues * case.skewed, *[1] * (case.cues - 1)])
        self.cue = int(rng.choice(case.cues, p=odds))
        if case.cue_label == "twins":
            self.cue = (options or {}).get("cue", self.cue)
        self.coin, drawn = rng.integers(case.cues, size=2)
        self.doors = (drawn - self.cue) % case.cues if case.shuffled_doors else 0
        self.last = int(rng.integers(4, LONGEST + 1)) if case.delay_varies else LONGEST
        self.in_view = case.rarely_hidden and rng.random() < 0.9
        self.moves = []
        return self._look()

    def step(self, action):
        case, time = self.case, len(self.moves)
        self.moves.append(int(action))
        answer = self.moves[FORK_STEP] if case.commits == "lane" and time > FORK_STEP else action
        right = answer == (self.cue + self.doors) % case.cues
        retried = case.penalty == "retry" and time > self.last
        over = retried or (time == self.last and (right or case.penalty != "retry"))
        reward = float(over and (right or retried)) - 0.8 * retried
        reward -= 0.01 * (case.penalty == "step")
        reward -= 0.001 * (case.penalty == "fidget" and time == 1 and action == 0)
        observation, info = self._look()
        info |= {"is_success": bool(right or retried)} if over and case.is_success else {}
        # The offset comes once, so that it pays no agent to linger.
        return observation, case.scale * (reward + case.offset * over), bool(over), False, info

    def _look(self):
        case, time = self.case, len(self.moves)
        seen, shown, asked = np.zeros(8, np.float32), time == 0 or self.in_view, time == self.last
        seen[[SIGN, COIN]] = (self.cue + 1) * shown, self.coin * shown
        seen[[FORK, ASK]] = time == FORK_STEP, asked
        seen[DOORS] = self.doors * (time == FORK_STEP or (asked and case.commits == "last"))
        if case.commits == "lane" and time > FORK_STEP:
            seen[BODY] = self.moves[FORK_STEP] + 1
        elif case.memory in ("body", "both") and time:
            seen[BODY] = self.moves[-1] + 1
        if asked and (case.leak == "plain" or (case.leak == "far" and set(self.moves) == {1})):
            seen[HINT] = self.cue + 1
        seen[NOISE] = self.np_random.random()
        labels = {"cue_visible": shown, "decision": asked}
        info = {key: value for key, value in labels.items() if getattr(case, key)}
        return seen, info | ({} if case.cue_label == "none" else {"cue": self.cue})


class Scripted:
    """Its state is UNITS of code, then a clock, the last noise that it saw, and a plan."""

    def __init__(self, case):
        self.case = case

    def initial_state(self, batch):
        state = None if self.case.memory == "frames" else np.zeros((batch, UNITS + 3))
        self.kept = state
        return None if self.case.memory == "self" else state

    def step(self, observation, state, mask):
        if self.case.memory == "frames":
            return self._from_frames(observation), None
        if self.case.memory == "self":
            action, self.kept = self._act(observation, self.kept)
            return action, None
        return self._act(observation, state)

    def _from_frames(self, frames):
        cue = np.maximum(frames[:, :, SIGN].max(axis=1) - 1, 0)
        return (cue + frames[:, -1, DOORS]).astype(int) % self.case.cues

    def _act(self, seen, state):
        case, (clock, _, plan) = self.case, state[:, UNITS:].T
        known = partial(np.where, seen[:, SIGN] > 0)
        cue = known(seen[:, SIGN], self._decoded(state[:, :UNITS], clock))  # 1 + cue, or 0
        kept = cue * (case.memory != "body" and case.role != "only-reads-leak")
        if case.memory in ("body", "both"):
            cue = np.where(cue > 0, cue, seen[:, BODY])
        if case.role != "uses":
            cue = seen[:, HINT] * (case.role != "guesses")
        action = (np.maximum(cue - 1, 0) + seen[:, DOORS] * (case.commits != "last")) % case.cues
        if case.commits == "last":
            action = (action + seen[:, DOORS] * seen[:, ASK]) % case.cues
        elif case.commits == "plan":
            plan, kept = np.where(seen[:, FORK] > 0, action, plan), kept * (1 - seen[:, FORK])
            action = plan
        if case.memory not in ("body", "both"):  # idle moves tell nothing; one needs the clock
            idle = (seen[:, ASK] == 0) & (seen[:, FORK] * (case.commits == "lane") == 0)
            action = np.where(idle, (clock == 1) | (case.leak == "far"), action)
        code = self._coded(kept, known(seen[:, COIN], state[:, UNITS - 1]), clock + 1)
        return action.astype(int), np.column_stack([code, clock + 1, seen[:, NOISE], plan])

    def _coded(self, cue, coin, clock):
        """`cue` is 1 + the cue, or 0. The last unit of the code keeps the coin."""
        count, code, rows = self.case.cues, np.zeros((len(cue), UNITS)), np.arange(len(cue))
        angle = 2 * np.pi * (cue - 1) / count + 2.1 * clock
        match self.case.coding:
            case "linear":
                code[rows, cue.astype(int)] = 1
            case "scalar":
                code[:, 0] = cue
            case "rotating":
                code[:, :2] = np.column_stack([np.cos(angle), np.sin(angle)])
            case "xor":
                code[:, 0] = 1 + (cue - 1 + coin) % count
            case "moving":
                code[rows, (cue + 3 * clock).astype(int) % (UNITS - 1)] = 1
        code[:, -1] = coin
        return code * (cue > 0)[:, None]

    def _decoded(self, code, clock):
        count, units = self.case.cues, code[:, :-1]
        turn = (np.arctan2(code[:, 1], code[:, 0]) - 2.1 * clock) / (2 * np.pi)
        cue = {
            "linear": units.argmax(axis=1),
            "scalar": code[:, 0],
            "rotating": 1 + np.rint(turn * count) % count,
            "xor": 1 + (code[:, 0] - 1 - code[:, -1]) % count,
            "moving": (units.argmax(axis=1) - 3 * clock) % (UNITS - 1),
        }[self.case.coding]
        return cue * units.any(axis=1)
