"""Probes and their scores, on numbers that can be worked by hand."""

import numpy as np
import pytest

from lesion.methods.probes import (
    Probe,
    RidgeProbe,
    TwoWayProbe,
    balanced_accuracy,
    best_kind,
    r_squared_terms,
    shuffled_targets,
)
from lesion.methods.regression import LINEAR_MODELS, RegressionProbe, held_out, ridge

VALUES = np.random.default_rng(0).normal(size=(400, 2))
EPISODES, STEPS = np.divmod(np.arange(400), 4)


def test_balanced_accuracy_weighs_classes_alike():
    score = balanced_accuracy(np.array([1, 1, 1, 0, 0, 1]), np.array([0, 0, 0, 0, 1, -1]))
    assert score.accuracy == (3 / 4 + 0) / 2
    assert score.count == 2**2 / (1 / 4 + 1)


def test_r_squared():
    terms = r_squared_terms(np.array([1.0, 4]), np.array([0.0, 4]))  # the variance is 4
    assert terms.tolist() == [0.75, 1]


def test_ridge_shrinks_by_its_penalty_for_each_row():
    x = np.array([[1.0], [-1]])
    assert ridge(x, 3 * x, penalty=0.5).item() == pytest.approx(6 / (2 + 0.5 * 2))


def test_a_unit_step_raises_the_prediction_by_one_and_spares_a_constant_unit():
    values = np.array([[-2.0, 7], [2, 7]])
    probe = RidgeProbe(values, np.array([-6.0, 6]), penalty=1)  # which halves the slope of 3
    assert probe.predict(values).tolist() == pytest.approx([-3, 3])
    assert probe.unit_step().tolist() == pytest.approx([2 / 3, 0])


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (Probe, [400]),
        (RidgeProbe, [400]),
        (lambda x, y: TwoWayProbe(x, y, "linear"), [400]),
        (lambda x, y: RegressionProbe(x, y, EPISODES, STEPS), [400, 1]),
    ],
)
def test_every_probe_fits_predicts_and_scores(make, shape):
    signs = np.sign(VALUES)
    first, second = ((column > 0).astype(int).reshape(shape) for column in signs.T)
    probe = make(signs, first)
    assert probe.predict(signs) == pytest.approx(first, abs=0.02)
    assert probe.score(signs, first).value > 0.99 > 0.6 > probe.score(signs, second).value
    assert probe.fit(signs, second).score(signs, second).value > 0.99


def test_two_way_accuracy_is_a_half_at_chance_for_any_number_of_classes():
    labels, blank = np.arange(60) % 6, np.zeros((60, 1))
    assert TwoWayProbe(blank, labels, "linear").score(blank, labels).value == 0.5


def test_a_product_of_units_needs_more_than_a_linear_probe():
    kind, score = best_kind(VALUES, (VALUES.prod(axis=1) > 0).astype(int))
    assert kind != "linear" and score.value > 0.9
    product = VALUES.prod(axis=1, keepdims=True)
    linear = RegressionProbe(VALUES, product, EPISODES, STEPS, LINEAR_MODELS)
    assert linear.score(VALUES, product).value < 0.1
    assert RegressionProbe(VALUES, product, EPISODES, STEPS).score(VALUES, product).value > 0.99


def test_whole_episodes_are_held_out():
    by_episode = held_out(EPISODES, folds=4).reshape(100, 4)
    assert (by_episode.all(axis=1) == by_episode.any(axis=1)).all()
    assert by_episode.mean() == 1 / 4


def test_shuffled_targets_stay_in_their_split():
    fit, test = shuffled_targets(0, np.arange(20), np.arange(20, 40))
    assert sorted(fit) == list(range(20)) != list(fit)
    assert sorted(test) == list(range(20, 40)) != list(test)
