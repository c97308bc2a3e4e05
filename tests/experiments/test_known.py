"""A seeded sample of tasks and agents with known truth; benchmarks/verdicts.py has more."""

import contents
import pytest
from known import Case, draw, judge, mark

pytestmark = pytest.mark.slow


def marks(case):
    return {
        question: mark(true, row["verdict"])
        for question, (true, row) in judge(case, episodes=240).items()
        if true or question != "memoryless-suffices" or row["verdict"] == "yes"
    }


def test_a_sample_is_never_wrong_and_mostly_decided():
    found = {(n, question): m for n in range(1000, 1012) for question, m in marks(draw(n)).items()}
    assert [key for key, result in found.items() if result == "wrong"] == []
    assert list(found.values()).count("right") >= 0.85 * len(found)


@pytest.mark.parametrize("number", range(1000, 1003))
def test_what_a_drawn_agent_remembers_is_found(number):
    found = list(contents.judge(contents.draw(number)))
    assert {question for question, *_ in found} >= set(contents.QUESTIONS) - {"units"}
    assert [one for one in found if one[2] != "right"] == []


@pytest.mark.parametrize(
    "case",
    [
        Case(commits="plan", shuffled_doors=True, coding="rotating"),
        Case(commits="lane", cue_label="cue", coding="moving"),
        Case(rarely_hidden=True, cue_visible=False, is_success=False, offset=100),
        Case(penalty="retry", skewed=True, cue_label="none"),
        Case(role="reads-leak", leak="far", coding="xor", cue_label="cue"),
        Case(role="only-reads-leak", leak="plain", penalty="fidget"),
        Case(memory="both", cues=6, coding="scalar"),
        Case(memory="frames", cue_label="cue"),
    ],
    ids=lambda case: "-".join(str(v) for k, v in vars(case).items() if v != getattr(Case, k)),
)
def test_each_hard_kind_is_decided(case):
    assert set(marks(case).values()) == {"right"}


@pytest.mark.parametrize(
    "more",
    [
        {"role": "guesses", "decision": False},
        {"memory": "frames", "skewed": True, "delay_varies": True, "decision": False},
        {"memory": "frames", "skewed": True, "cue_label": "cue"},
        {"role": "guesses", "skewed": True, "cue_label": "cue", "decision": False},
    ],
)
def test_a_second_try_after_a_wrong_answer_is_not_called_a_leak(more):
    case = Case(penalty="retry", shuffled_doors=True, **more)
    assert marks(case)["task-leaks"] != "wrong"
