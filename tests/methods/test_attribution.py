"""Shapley values, subspaces and rankings, where the answer is known."""

import numpy as np
import pytest

from lesion.methods.attribution import Subspace, candidate_bases, draw_coalitions, shapley_values
from lesion.methods.donors import step_donors
from lesion.methods.subspaces import ALONG, Subspaces, orthogonal_part
from lesion.methods.units import CorrelationRanking, replace_units


def test_the_shapley_values_of_the_glove_game():
    """A left glove makes a pair with either of two right ones. The fourth unit does nothing."""
    z = draw_coalitions(np.random.default_rng(0), 100_000, 4)
    effects = (z[:, 0] & (z[:, 1] | z[:, 2])).astype(float)
    shares = shapley_values(effects, z, np.ones_like(z))
    assert shares.tolist() == pytest.approx([2 / 3, 1 / 6, 1 / 6, 0], abs=0.015)


def test_two_candidates_find_the_direction_that_is_read_and_one_the_largest():
    moves = np.random.default_rng(0).normal(size=(5000, 3)) * [1, 1, 3]
    change = moves @ [[0.6], [0.8], [0]]
    bases = candidate_bases(moves, moves, np.abs(change[:, 0]), moves.T @ change)
    firsts = np.abs([basis[:, 0] for basis in bases])
    assert firsts == pytest.approx(np.array([[0.6, 0.8, 0], [0.6, 0.8, 0], [0, 0, 1]]), abs=0.15)


def test_a_subspace_takes_the_donors_projection():
    diagonal = Subspace(np.array([0, 1]), np.ones(2), np.ones((2, 1)) / 2**0.5)
    replaced = diagonal.replace(np.zeros((1, 3)), np.array([[4.0, 0, 9]]))
    assert replaced[0].tolist() == pytest.approx([2, 2, 0])
    rest = orthogonal_part(np.array([[4.0], [0]]), np.ones((2, 1)))
    assert rest.ravel().tolist() == pytest.approx([2, -2])


@pytest.mark.parametrize("along", ALONG)
def test_an_edit_replaces_one_variable_and_spares_the_other(along):
    a, b, unheld = np.random.default_rng(0).normal(size=(3, 600, 1))
    episodes, steps = np.divmod(np.arange(600), 3)
    targets = {"a": a, "b": b, "unheld": unheld, "clock": steps[:, None] * 1.0}
    fitted = Subspaces(np.hstack([a + b, a - b]), targets, episodes, *step_donors(episodes, steps))
    causes = {name: reason.cause for name, reason in fitted.missing.items()}
    assert causes == {"unheld": "unread", "clock": "unchanged"}
    values, donor = np.zeros((1, 2)), np.array([[1.0 + 2, 1 - 2]])  # a = 1 and b = 2
    edited = fitted.apply(values, fitted.move("a", along, values, donor))
    assert edited[0].tolist() == pytest.approx([1, 1], abs=0.15)


def test_a_unit_of_a_feature_map_is_a_channel():
    replaced = replace_units(np.zeros((1, 2, 1, 2)), np.ones((1, 2, 1, 2)), np.array([False, True]))
    assert replaced.ravel().tolist() == [0, 0, 1, 1]


def test_units_are_ranked_by_correlation_whatever_their_size_or_sign():
    target = np.array([0.0, 1, 2, 3])
    values = np.column_stack([np.full(4, 5), [0, 0, 0, 100], -0.01 * target])
    ranking = CorrelationRanking([target])
    for rows in (np.array([0, 3]), np.array([1, 2])):
        ranking.add(values[rows], rows)
    assert ranking.ranks().tolist() == [[2, 1, 0]]
