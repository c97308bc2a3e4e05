"""Prototypes of states, and the rules that name a machine's moves."""

import numpy as np

from lesion.methods.prototypes import best_threshold, fit_reader, k_means, nearest, read_class


def test_a_reader_finds_a_faint_unit_beside_a_loud_one():
    points = np.array([[-1.0, 9], [-1, -3], [1, 3], [1, -9]] * 10)
    classes = np.array([0, 0, 1, 1] * 10)
    means = np.array([points[classes == c].mean(axis=0) for c in (0, 1)])
    assert (nearest(points, means, np.ones(2)) == classes).mean() == 0.5
    assert (read_class(points, fit_reader(points, classes[:, None] == [0, 1])) == classes).all()


def test_the_scale_decides_which_unit_splits_the_states():
    states = np.array([[0.0, 0], [0, 100], [1, 0], [1, 100]])
    by_bit = k_means(states, np.array([1, 1000]), 2)
    by_counter = k_means(states, np.array([10, 100]), 2)
    assert sorted(by_bit.tolist()) == [[0, 50], [1, 50]]
    assert sorted(by_counter.tolist()) == [[0.5, 0], [0.5, 100]]


def test_there_are_no_more_prototypes_than_distinct_states():
    assert sorted(k_means(np.array([[1.0], [1], [3], [3]]), np.ones(1), 8).tolist()) == [[1], [3]]


def test_the_nearest_is_found_far_from_zero_and_a_unit_of_infinite_scale_is_ignored():
    prototypes = np.float32([[1e5, 0], [1e5 + 1, 9]])
    states = np.float32([[1e5 + 0.4, 9], [1e5 + 0.6, 0]])
    assert nearest(states, prototypes, np.float32([1, np.inf])).tolist() == [0, 1]


def test_the_best_threshold_and_its_f1():
    features = np.array([[5.0, 0], [5, 1], [5, 2], [5, 3]])
    assert best_threshold(features, np.array([True, True, False, False])) == (1, False, 1.5, 1)
    assert best_threshold(features, np.array([False, True, False, True])) == (1, True, 0.5, 0.8)
    assert best_threshold(features[:, :1], np.ones(4, bool)) is None
