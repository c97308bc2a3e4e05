import numpy as np
import pytest

from lesion.methods import top_k
from lesion.methods.probes import RidgeProbe


@pytest.mark.parametrize("penalty", [1e-2, 1e-6])
def test_the_shared_sums_give_a_plain_ridge_on_each_count_of_units(monkeypatch, penalty):
    monkeypatch.setattr(top_k, "_ROWS_AT_ONCE", 70)
    rng = np.random.default_rng(0)
    values = np.float32(rng.normal(size=(400, 12)) * np.logspace(-2, 2, 12) + 50)
    values[:, 3], values[:, 7] = 0.1, values[:, 6]  # a constant unit, and a copy
    targets = np.column_stack([values @ rng.normal(size=12), rng.normal(size=400)])
    fit, test = values[:300], values[300:]
    found = top_k.ridge_predictions(fit, targets[:300], test, [1, 5, 12], [penalty])
    for k, predictions in found.items():
        expected = RidgeProbe(fit[:, :k], targets[:300], penalty).predict(test[:, :k])
        np.testing.assert_allclose(predictions, expected, rtol=1e-6, atol=1e-6)


def test_a_weak_penalty_is_picked_where_the_target_lies_in_a_small_difference():
    rng = np.random.default_rng(0)
    shared, small = rng.normal(size=(2, 1200))
    values = np.float32(np.column_stack([shared, shared + 0.01 * small]))
    fit, test = values[:800], values[800:]

    def errors(penalties):
        amounts = top_k.ridge_predictions(fit, small[:800, None], test, [2], penalties)[2]
        classes = top_k.logistic_predictions(fit, 1 * (small[:800, None] > 0), test, [2], penalties)
        wrong = classes[2][:, 0] != (small[800:] > 0)
        return np.square(amounts[:, 0] - small[800:]).mean(), wrong.mean()

    assert min(errors([1e-1])) > 0.3
    assert max(errors([1e-1, 1e-7, 1.0])) < 0.05
