import json

import pytest

from lesion.pipeline.progress import Forecast


def forecast(cores, **guesses):
    made = Forecast(cores)
    made.read_line(
        "due: " + json.dumps({job.replace("_", " ", 1): s for job, s in guesses.items()}), 0
    )
    return made


def test_a_run_is_expected_to_take_what_its_sibling_took():
    jobs = {f"train_q/s/{agent}/{run}": 10 for agent in ("slow", "fast") for run in range(3)}
    made = forecast(2, **jobs)
    assert made.seconds_left(5) is None
    made.read_line("train q/s/slow/0: done (300.0 s of CPU, 400 MB)", 300)
    made.read_line("train q/s/fast/0: done (20.0 s of CPU, 400 MB)", 300)
    assert (len(made.done), made.total) == (2, 6)
    assert made.seconds_left(300) == pytest.approx(320, abs=1)
    assert made.seconds_left(400) == pytest.approx(220, abs=1) and made.seconds_left(9999) > 0


def test_a_slow_study_says_nothing_of_another():
    made = forecast(1, **{"train_q/slow/a/0": 10, "train_q/slow/b/0": 10, "train_q/new/a/0": 10})
    made.read_line("train q/slow/a/0: done (300.0 s of CPU, 400 MB)", 300)
    assert made.seconds_left(300) == pytest.approx(310, abs=1)


def test_slow_episodes_are_known_only_from_the_control():
    jobs = {"audit_q/s": 5, "control_q/s/a/0": 4, "experiment_q/s/a/0/x": 2}
    made = forecast(1, **jobs)
    made.read_line("audit q/s: done (1.0 s of CPU, 400 MB)", 1)
    assert made.seconds_left(1) is None
    made.read_line("control q/s/a/0: done (200.0 s of CPU, 400 MB)", 201)
    assert made.seconds_left(201) == pytest.approx(100, abs=1)


def test_one_long_training_tells_its_speed_before_it_ends():
    made = forecast(8, **{"train_q/s/a/0": 10})
    made.read_line("train q/s/a/0: 10% of the steps, validation return 0.10", 100)
    made.read_line("the user's own: done", 150)
    made.read_line("train q/s/a/0: 20% of the steps, validation return 0.20", 200)
    assert made.seconds_left(200) == pytest.approx(800, abs=1) and not made.done
