"""Variables, pictures and logits as columns."""

import numpy as np

from lesion.methods.features import VariableEncoder, centred_logits, sum_pool


def test_categories_get_a_centred_column_each():
    encoder = VariableEncoder(["left", "right", None])
    columns = encoder.encode(["right", None])
    assert columns[0].tolist() == [-1, 1] and np.isnan(columns[1]).all()
    assert encoder.decode(np.array([[0.3, -0.2]])) == ["left"]


def test_a_vector_is_standardised_without_its_constant_numbers():
    encoder = VariableEncoder([np.array([1.0, 5]), np.array([5.0, 5])])
    assert encoder.encode([np.array([7.0, 5])]).tolist() == [[2]]
    assert encoder.decode(np.array([[2.0]]))[0].tolist() == [7, 5]


def test_pooling_sums_blocks():
    picture = np.arange(8).reshape(1, 2, 4)
    assert sum_pool(picture, most=4).tolist() == [[0 + 1, 2 + 3, 4 + 5, 6 + 7]]


def test_logits_are_centred_over_the_legal_actions():
    logits, legal = np.array([[1, 3, 50, -1e9]]), np.array([[True, True, False, True]])
    assert centred_logits(logits, legal).tolist() == [[-1, 1, 0, 0]]
