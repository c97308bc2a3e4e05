"""Puts a machine into words: what leads to each of its states, and what the agent then does."""

from collections import Counter

import numpy as np
from gymnasium import spaces

from lesion.agents.hooks import TRANSITION, Hook
from lesion.experiments.lab import Lab
from lesion.experiments.replay.rendering import action_names, open_for_viewing
from lesion.experiments.witnesses.machines import Prototypes
from lesion.experiments.witnesses.search import Search, after_the_start
from lesion.methods.prototypes import Threshold, best_threshold
from lesion.results.witnesses import MOST_DRAWN, Machine, MachineState, Move
from lesion.rollout.runner import Transition
from lesion.rollout.trace import Trace
from lesion.tasks.base import Task
from lesion.tasks.parts import THE_REST, flat_mask, remembered_masks
from lesion.tasks.spaces import channel_names, flat_size, parts_of

_TELLING = 0.9  # the least F1 of a rule that is given as a move's cause
_MOST_FEATURES = 512  # of a larger observation, such as a picture, no single number is a cause
_MOST_DIMENSIONS = 3  # of a Box action that are written out
_START, _NO_STATE = 0, -1


def describe_machine(
    lab: Lab, search: Search, prototypes: Prototypes, passed: bool
) -> tuple[Prototypes, Machine]:
    """Plays the machine on the validation episodes. Returns its prototypes in the order in which
    they are first met, and its description if it is small enough to draw."""
    size = len(prototypes.states)
    if not passed or size > MOST_DRAWN:
        return prototypes, Machine(size=size, passed=passed)
    trace, states, seen, is_free = _play(search, prototypes)
    by_time = states.T[states.T > _START]
    order = np.array(list(dict.fromkeys([*by_time.tolist(), *range(1, size + 1)])))
    numbers = np.concatenate([[_START], order.argsort() + 1, [_NO_STATE]])
    states = numbers[states]
    with open_for_viewing(lab.settings, lab.task) as env:
        names = action_names(env, lab.task.action_count if lab.task.actions.single else 0)
    described = []
    for state in range(1, size + 1):
        taken = _decisions(trace, is_free & (states == state))
        share = float((states == state).sum() / max(1, (states > _START).sum()))
        usual = Counter(taken.tolist()).most_common(1)[0][0] if names and len(taken) else None
        does = _doing(taken, names, _labels_decisions(trace))
        described.append(MachineState(share=share, does=does, usual_action=usual))
    moves = _moves(lab.task, trace, states, seen)
    return prototypes.only(order - 1), Machine(size=size, states=described, moves=moves)


def _play(
    search: Search, prototypes: Prototypes
) -> tuple[Trace, np.ndarray, np.ndarray, np.ndarray]:
    """Returns the machine's trace, the state from 1 that enters each step [episode, step], what is
    seen there [episode, step, feature], and whether the mask leaves a choice [episode, step]."""
    task, schedule = search.task, search.episodes.schedule
    size = flat_size(task.observation_space)
    size = size if size <= _MOST_FEATURES else 0
    entered, observed, choosing = [], [], []

    def snap(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
        entered.append((episodes, step, prototypes.index_of(values) + 1))
        return prototypes.snap(values, episodes, step)

    def note(transition: Transition, episodes: np.ndarray, step: int) -> None:
        numbers = task.numbers(transition.context.frame.observation)
        choosing.append((episodes, step, task.actions.leaves_choice(transition.context.legal)))
        observed.append((episodes, step, numbers[:, :size].copy()))

    trace = search.runner.play(schedule, [after_the_start(snap), Hook.always(TRANSITION, note)])
    states = np.full(trace.actions.shape, _START)
    seen = np.zeros((*states.shape, size), np.float32)
    is_free = np.zeros(states.shape, bool)
    for table, rows in ((states, entered), (seen, observed), (is_free, choosing)):
        for episodes, step, values in rows:
            table[episodes, step] = values
    return trace, np.where(trace.mask, states, _NO_STATE), seen, is_free


def _labels_decisions(trace: Trace) -> bool:
    return trace.deciding is not None and bool(trace.deciding.any())


def _decisions(trace: Trace, marked: np.ndarray) -> np.ndarray:
    """Returns the actions at the marked steps [episode, step]; where the task labels its decisions,
    at those alone."""
    return trace.moves[marked & trace.asked if _labels_decisions(trace) else marked]


def _doing(moves: np.ndarray, names: list[str], at_decisions: bool) -> str:
    """Sums up these actions. `names` are those of the actions, if they are Discrete."""
    if not len(moves):
        return "makes no decision"
    if moves.dtype.kind == "f":
        means = [f"{mean:.2g}" for mean in moves.mean(axis=0)]
        more = ", …" if len(means) > _MOST_DIMENSIONS else ""
        return f"mean action {', '.join(means[:_MOST_DIMENSIONS])}{more}"
    counts = Counter(names[move] if names else str(move) for move in moves.tolist())
    shares = [f"{name} ({count / len(moves):.0%})" for name, count in counts.most_common(2)]
    return ("decides: " if at_decisions else "") + ", ".join(shares)


def _moves(task: Task, trace: Trace, states: np.ndarray, seen: np.ndarray) -> list[Move]:
    """Returns each change of state that occurs, with what tells its steps from the other steps in
    the state before: the cue, or else one number of the observation."""
    before, after = states[:, :-1], states[:, 1:]
    changes = (after > _START) & (before != after)
    cues = np.broadcast_to(np.array(list(map(str, trace.cues)))[:, None], before.shape)
    if trace.cue_in_force is not None:
        cues = np.array(list(map(str, task.cues)))[trace.cue_in_force[:, :-1]]
    shown = np.zeros(before.shape, bool) if trace.shown is None else trace.shown[:, :-1]
    names, moves = _feature_names(task), []
    pairs = Counter(zip(before[changes].tolist(), after[changes].tolist(), strict=True))
    for (start, end), count in sorted(pairs.items()):
        steps = (before == start) & (after > _START)
        taken, cause = after[steps] == end, ""
        rule = best_threshold(seen[:, :-1][steps], taken)
        cue = Counter(cues[steps][taken].tolist()).most_common(1)[0][0]
        by_cue = shown[steps] & (cues[steps] == cue)
        if taken.all():
            cause = "always"
        elif 2 * (by_cue & taken).sum() / (by_cue.sum() + count) >= _TELLING:
            cause = f"cue {cue}"
        elif rule and rule.f1 >= _TELLING:
            cause = _in_words(rule, *names[rule.feature])
        moves.append(Move(start=start, end=end, count=count, cause=cause))
    return moves


def _in_words(rule: Threshold, name: str, category: int | None) -> str:
    if category is None:
        return f"{name} {'>' if rule.above else '<'} {rule.value:.2g}"
    return f"{name} {'=' if rule.above else '≠'} {category}"


def _feature_names(task: Task) -> list[tuple[str, int | None]]:
    """Names each number of the flattened observation: as the task does, or by the study's part if
    that is all of it. With each comes the category that it stands for, if it is one-hot."""
    space = task.observation_space
    names = list(task.channels or channel_names(space))
    for part, masks in remembered_masks(task).items():
        columns = np.flatnonzero(flat_mask(space, masks))
        if len(columns) == 1 and part != THE_REST and task.study_names.parts:
            names[columns[0]] = part
    categories: list[int | None] = []
    for array in parts_of(space).values():
        if isinstance(array, spaces.Discrete | spaces.MultiDiscrete):
            counts = array.n if isinstance(array, spaces.Discrete) else array.nvec
            for start, count in zip(np.ravel(array.start), np.ravel(counts), strict=True):
                categories += range(start, start + count)
        else:
            categories += [None] * flat_size(array)
    return list(zip(names, categories, strict=True))
