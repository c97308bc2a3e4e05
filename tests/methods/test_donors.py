"""The rule by which donors are drawn."""

import numpy as np
import pytest

from lesion.methods.donors import NO_DONOR, draw_donors, redraw_donors, step_donors

GROUPS, SEEDS = np.array([0, 1, 0, 1, 2]), np.arange(100, 105)


@pytest.mark.parametrize("rule", ["same", "cycle"])
def test_a_pair_gives_to_each_other_and_a_single_row_has_no_donor(rule):
    assert draw_donors(GROUPS, [SEEDS], rule).tolist() == [2, 3, 0, 1, NO_DONOR]


def test_other_takes_another_group_if_there_is_one():
    donors = draw_donors(GROUPS, [SEEDS], "other")
    assert (donors != NO_DONOR).all() and (GROUPS[donors] != GROUPS).all()
    assert (draw_donors(0 * GROUPS, [SEEDS], "other") == NO_DONOR).all()


def test_a_cycle_uses_each_row_once_and_independent_draws_do_not():
    rows = np.arange(1000)
    cycle, same = (draw_donors(0 * rows, [rows], rule) for rule in ("cycle", "same"))
    assert (cycle != rows).all() and (same != rows).all()
    assert sorted(cycle) == rows.tolist()
    assert len(set(same)) == pytest.approx(1000 * (1 - 1 / np.e), abs=40)


def test_a_step_that_one_episode_alone_reaches_takes_another_step():
    donors, same_step = step_donors(episodes=np.array([0, 0, 0, 1]), steps=np.array([0, 1, 2, 0]))
    assert donors.tolist() == [3, 3, 3, 0]
    assert same_step.tolist() == [True, False, False, True]


def test_the_steps_of_a_single_episode_are_their_own_donors():
    donors, same_step = step_donors(np.zeros(3, int), np.arange(3))
    assert donors.tolist() == [0, 1, 2] and not same_step.any()


def test_a_new_donor_is_one_that_is_available_and_follows_the_rule():
    rows, available = np.array([0, 1, 4]), np.array([True, False, True, False, False])
    assert redraw_donors(rows, available, GROUPS, SEEDS, "same").tolist() == [2, NO_DONOR, NO_DONOR]
    first, *others = redraw_donors(rows, available, GROUPS, SEEDS, "other")
    assert first == NO_DONOR and set(others) <= {0, 2}
