"""Lines up the fresh episodes of an edit with the control's, in a task that does not repeat.

The tables hold an edited episode and a control's in each row. Here the two share nothing but their
cue, so that a cue's rows mean the same on both sides. No row is picked by how it turned out.
"""

import numpy as np

from lesion.experiments.episodes import EpisodeSet
from lesion.experiments.intervention import Trial
from lesion.rollout.trace import NEVER, Trace


def leave_out_unedited(trial: Trial, fork: Trace, needs_cues: bool) -> None:
    """Leaves out the fresh episodes that did not get the edit that was prepared for them."""
    test, timing = trial.lab.test, trial.timing
    # Leaving out those that end before a share of another episode's length would favour long ones.
    if not str(timing.at).endswith("%"):
        trial.keep_only(timing.first(fork) != NEVER)
    if needs_cues:  # its donor was picked for the control's cue
        fresh = EpisodeSet(test.runner, test.schedule, fork)
        trial.keep_only(fresh.labels_at(fork.recall) == test.labels_at(test.control.recall))


def rows_beside(control: Trace, fresh: Trace, trial: Trial | None) -> tuple[np.ndarray, np.ndarray]:
    """For each row of the control, returns the row of a fresh episode with the same cue, and
    whether there is one. Each fresh episode is used once, and the rest fill the other rows."""
    count = len(control.seeds)
    wanted, usable = np.ones((2, count), bool)
    if trial:
        wanted, usable = trial.timing.first(control) != NEVER, trial.first != NEVER
    cues, fresh_cues = (np.array([str(cue) for cue in trace.cues]) for trace in (control, fresh))
    rows = np.full(count, NEVER)
    for cue in set(cues):
        places = np.flatnonzero(wanted & (cues == cue))
        episodes = np.flatnonzero(usable & (fresh_cues == cue))[: len(places)]
        rows[places[: len(episodes)]] = episodes
    found = rows != NEVER
    rows[~found] = np.setdiff1d(np.arange(count), rows[found])
    return rows, found
