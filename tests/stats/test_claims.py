import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from builders import grouped

from lesion.results.records import LevelRecord
from lesion.stats.claims import judge_claims
from lesion.stats.measurements import Measurements
from lesion.stats.published import compare_published
from lesion.study.claims import Claim, Published


def measurements(origins=None, **agents):
    """Each agent is {delay: [(success on one cue, on the other), … a pair per run]}."""
    parts, levels = [], {}
    for agent, delays in agents.items():
        for delay, runs in delays.items():
            named = {"kind": "condition", "name": "delay", "do": None, "level": f"delay={delay}"}
            level = LevelRecord(**named, swept={}, settings={"delay": delay}, unavailable=None)
            levels.setdefault(agent, []).append(level)
            for run, rates in enumerate(runs):
                success = np.concatenate([np.arange(500) < 500 * rate for rate in rates])
                key = {"agent": agent, "run": run, "condition": "delay", "level": level.level}
                cues = np.repeat(["a", "b"], 500)
                parts.append(pd.DataFrame({**key, "cue": cues, "paired": True, "success": success}))
    measures = pa.table({key: pa.array([], pa.string()) for key in ("agent", "analysis", "level")})
    return Measurements(grouped(pd.concat(parts)), measures, levels, {}, origins)


def judge(data, *claims, trained=("a", "b", "c", "d")):
    named = {
        str(i): Claim(**{"agent": "a", "condition": "delay", **c}) for i, c in enumerate(claims)
    }
    return judge_claims(data, named, trained)


def even(*rates):
    return [(rate, rate) for rate in rates]


def test_smin_is_taken_per_run_and_then_averaged():
    data = measurements(a={1: [(1, 0.2), (0.4, 1)]})
    assert data.estimate("a", "delay", "delay=1", "smin").value == pytest.approx(0.3)


def test_a_claim_must_hold_at_every_level():
    data = measurements(a={1: even(1, 1, 1), 2: even(0.5, 0.5, 0.5)})
    table = judge(data, {"above": 0.9}, {"above": 0.9, "where": {"delay": 1}})
    assert list(table["verdict"]) == ["contradicted", "supported"]
    assert list(table["level"]) == ["delay=2", "delay=1"]
    assert list(table["runs_holding"]) == [0, 3]


def test_holm_makes_a_weak_claim_wait_for_more_runs():
    data, weak = measurements(a={1: even(0.70, 0.75, 0.80)}), {"above": 0.58}
    alone, among = judge(data, weak), judge(data, weak, weak, weak)
    assert list(alone["verdict"]) == ["supported"]
    assert set(among["verdict"]) == {"inconclusive"}
    assert among["p_adjusted"][0] == pytest.approx(3 * alone["p_adjusted"][0])
    assert "lean towards it; at this mean and spread, about 4 runs" in among["note"][0]


def test_one_run_settles_nothing_about_an_architecture():
    data = measurements(a={1: even(1)})
    assert judge(data, {"above": 0.5})["verdict"][0] == "inconclusive"
    given = judge(data, {"above": 0.5}, trained=()).iloc[0]
    assert (given["verdict"], given["scope"]) == ("supported", "episodes only")


def test_a_difference_of_two_gaps():
    rates = {"a": 0.9, "b": 0.5, "c": 0.9, "d": 0.8}
    data = measurements(**{agent: {1: even(rate, rate, rate)} for agent, rate in rates.items()})
    second = {"agent": "c", "versus": "d", "condition": "delay"}
    row = judge(data, {"versus": "b", "minus": second, "above": 0.2}).iloc[0]
    assert (row["verdict"], row["estimate"]) == ("supported", pytest.approx(0.3))


def test_a_primary_claim_is_corrected_for_the_primary_ones_only():
    runs, weak = {1: even(0.70, 0.75, 0.80)}, {"agent": "b", "above": 0.58}
    table = judge(measurements(a=runs, b=runs), weak | {"agent": "a", "primary": True}, weak, weak)
    assert list(table["verdict"]) == ["supported", "inconclusive", "inconclusive"]
    assert table["p_adjusted"][1] == pytest.approx(3 * table["p_adjusted"][0])


def test_a_mean_that_holds_by_symmetry_does_not_hold_for_each_cue_and_run():
    near_half = {"above": 0.3, "below": 0.7}
    claims = [near_half | {"each": each} for each in ([], ["run"], ["cue", "run"])]
    lopsided = judge(measurements(a={1: [(1, 0), (0, 1), (0.5, 0.5)]}), *claims)
    assert list(lopsided["verdict"]) == ["supported", "supported", "contradicted"]
    assert list(lopsided["runs_holding"]) == [3, 3, 1]
    assert list(lopsided["failing_runs"]) == ["", "", "0 1"]
    assert lopsided["within"][2] in {f"cue={cue}, run={run}" for cue in "ab" for run in (0, 1)}
    fair = judge(measurements(a={1: [(0.43, 0.57), (0.6, 0.4)]}), *claims)
    assert set(fair["verdict"]) == {"supported"}


def test_one_collapsed_run_contradicts_a_claim_about_each():
    data = measurements(a={1: even(*[1] * 19, 0.2)})
    table = judge(data, {"above": 0.7}, {"above": 0.7, "each": "run"})
    assert list(table["verdict"]) == ["supported", "contradicted"]
    assert (table["within"][1], table["estimate"][1]) == ("run=19", pytest.approx(0.2))


def test_a_claim_is_not_contradicted_while_its_control_fails():
    data = measurements(a={1: even(0.5, 0.5, 0.5)})
    claims = [
        {"above": 0.9},
        {"above": 0.2},
        {"above": 0.9, "given": "0"},
        {"above": 0.9, "given": "1"},
    ]
    table = judge(data, *claims)
    assert list(table["verdict"]) == ["contradicted", "supported", "inconclusive", "contradicted"]
    assert "takes support for 0" in table["note"][2]


def test_a_run_without_a_result_does_not_hold():
    data = measurements(a={1: even(1, 1, 1, 0.5), 2: even(1, 1, 1)})
    row = judge(data, {"where": {"delay": 2}, "above": 0.8, "each": "run"}).iloc[0]
    assert (row["verdict"], row["runs_holding"], row["runs"]) == ("inconclusive", 3, 4)
    assert row["note"] == "1 of the 4 runs have no result."


def test_equal_lists_are_a_gap_of_no_width_only_if_they_are_the_same_runs():
    runs, claim = {1: even(0.9, 0.2, 0.9, 0.3)}, {"versus": "b", "below": 0.1}
    apart = judge(measurements(a=runs, b=runs), claim).iloc[0]
    assert (apart["verdict"], apart["estimate"]) == ("inconclusive", pytest.approx(0))
    assert -1 <= apart["low"] < -0.5 and 0.5 < apart["high"] <= 1
    same = judge(measurements({"b": "a"}, a=runs, b=runs), claim).iloc[0]
    assert same["verdict"] == "supported" and same["high"] < 0.01


@pytest.mark.parametrize("each", [[], ["run"]])
def test_the_order_of_a_rivals_runs_changes_nothing(each):
    def row(*rival):
        data = measurements(a={1: even(0.9, 0.6)}, b={1: even(*rival)})
        return judge(data, {"versus": "b", "above": 0, "each": each})

    pd.testing.assert_frame_equal(row(0.8, 0.5), row(0.5, 0.8))
    assert row(0.8, 0.5)["runs_holding"][0] == 1


def test_claims_that_say_the_same_or_less_fare_no_worse_than_a_primary_one():
    data = measurements(a={1: even(0.70, 0.75, 0.80)}, b={1: even(0.2, 0.2, 0.2)})
    others = [{"above": 0.74}] * 6

    def verdicts(first, *rest):
        table = judge(data, first | {"primary": True}, *rest, *others)
        return [verdict[0] for verdict in table["verdict"][: 1 + len(rest)]]

    same, less, more = {"above": 0.58}, {"above": 0.57}, {"above": 0.59}
    assert verdicts({"above": 0.58}, same, less, more) == list("sssi")
    assert verdicts({"below": 0.58}, {"below": 0.57}, {"below": 0.59}) == list("cci")
    spelled = same | {"where": {"delay": 1}}, same | {"where": {"delay": [1.0]}}
    assert verdicts(*spelled) == list("ss")
    turned = {"agent": "b", "versus": "a", "below": -0.38}
    as_minus = {"minus": {"agent": "b", "condition": "delay"}, "above": 0.38}
    assert verdicts({"versus": "b", "above": 0.38}, turned, as_minus, same) == list("sssi")


@pytest.mark.parametrize(
    ("published", "size"),
    [
        ({"value": 0.55}, "agrees"),
        ({"value": 0.6}, "unclear"),
        ({"value": 0.7}, "differs"),
        ({"value": 0.7, "interval": (0.55, 0.8)}, "agrees"),
        ({"value": 0.55, "tolerance": 0.01}, "differs"),
    ],
)
def test_a_size_agrees_only_if_the_whole_interval_is_near_the_published_one(published, size):
    data = measurements(a={1: even(0.5, 0.5, 0.5)})
    figure = Published(agent="a", condition="delay", **published)
    assert list(compare_published(data, {"it": figure})["size"]) == [size]
