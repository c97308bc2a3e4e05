"""Whatever a study file holds, reading and checking it gives a study or lesion's own error."""

import json
from contextlib import suppress
from copy import deepcopy

import pytest
from builders import ROOT
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lesion.errors import LesionError
from lesion.pipeline.checks.study import check_study
from lesion.study.document import read_document
from lesion.study.file import StudyFile

SOURCE = ROOT / "config/studies/door.yaml"
TEXT = SOURCE.read_bytes()
STUDY = read_document(SOURCE).data
STUDY["conditions"]["hide"] = {"do": "occlude", "slice": "0:3", "every": [1, 2]}
WORDS = (
    "do at every task agents memory load slice key full smoke gru reset decision 50% a:b".split()
)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 40)
    | st.sampled_from([2**31, 10**30, 1e308, 0.5, "1e999", "", "\0", "../x", "\ud800"])
    | st.sampled_from(WORDS)
    | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner),
    max_leaves=4,
)
PIECES = [
    *(bytes([c]) for c in b"\0\t\n\r !\"#%&'*,-:?@[]{}|>\xff"),
    b"<<: ",
    b"!!binary ",
    b"---\n",
]
PIECES += [b"&a [*a]", b"!!set ", b"%YAML 9.9\n", b"0o9", b"1_", b".inf", b"9" * 5000, b"\\U"]
sharing_a_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def places(node, keys=()):
    inside = node.items() if isinstance(node, dict) else enumerate(node)
    for key, value in inside:
        yield (*keys, key)
        if isinstance(value, dict | list):
            yield from places(value, (*keys, key))


@pytest.fixture
def outcome(here):
    def read(content):
        (here / "it.yaml").write_bytes(content)
        with suppress(LesionError):
            return check_study(StudyFile(here / "it.yaml"), "quick").study

    assert read(TEXT).seeds == [0, 1, 2]
    return read


@settings(sharing_a_folder, max_examples=100)
@given(st.binary(max_size=40))
def test_any_bytes(outcome, content):
    assert outcome(content) is None


@pytest.mark.slow
@settings(sharing_a_folder, max_examples=200)
@given(st.integers(0, len(TEXT)), st.integers(0, 6), st.sampled_from(PIECES))
def test_any_slip_of_the_finger(outcome, start, length, piece):
    study = outcome(TEXT[:start] + piece + TEXT[start + length :])
    assert study is None or study.agents


@pytest.mark.slow
@settings(sharing_a_folder, max_examples=400)
@given(st.sampled_from(list(places(STUDY))), VALUES)
def test_any_value_in_any_place(outcome, keys, value):
    node = data = deepcopy(STUDY)
    for key in keys[:-1]:
        node = node[key]
    node[keys[-1]] = value
    study = outcome(json.dumps(data).encode())
    assert study is None or study.agents
