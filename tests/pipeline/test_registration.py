from pathlib import Path

import pytest
from builders import pdf_text, read, run_steps, write_project
from typer.testing import CliRunner

from lesion.cli.main import app
from lesion.pipeline.registration import standing
from lesion.study.file import StudyFile

STUDY = """\
task: {id: hallway:Hallway}
splits: {train: [0, 50], validation: [100, 140], test: [200, 240]}
agents: {it: {adapter: handmade:uses_hint}}
conditions: {reset: {do: reset, at: 1}}
analyses: {}
claims:
  good: {agent: it, above: 0.7}
  hurt: {agent: it, condition: reset, below: 0.9}
"""


def lesion(*arguments):
    return CliRunner().invoke(app, arguments)


@pytest.fixture
def registered(here):
    write_project(here, it=STUDY)
    assert lesion("register").exit_code == 0
    return here


@pytest.mark.parametrize(
    ("old", "new", "still"),
    [
        ("claims:", "title: New\nclaims:", ["good", "hurt"]),
        ("above: 0.7", "above: 0.70, metric: success", ["good", "hurt"]),
        ("above: 0.7", "above: 0.6", ["hurt"]),
        ("at: 1", "at: 2", ["good"]),
        ("Hallway}", "Hallway, options: {length: 1}}", []),
        ("claims:", "seeds: [0, 2]\nclaims:", []),
        ("[200, 240]", "[200, 241]", []),
        ("claims:", "selection: {by: return}\nclaims:", []),
    ],
)
def test_what_differs_from_the_registration_is_exploratory(registered, old, new, still):
    write_project(registered, it=STUDY.replace(old, new))
    assert standing(StudyFile(Path("config/studies/it.yaml")), "quick").registered == still


@pytest.mark.slow
def test_the_report_marks_new_and_withdrawn_claims(registered):
    claims = read(run_steps(STUDY.replace("hurt:", "later:"), until="pdf"), "claims")
    assert list(claims["registered"]) == [True, False]
    assert pdf_text().count("(exploratory)") == 1
    assert "since removed from the study: hurt" in pdf_text()


def test_it_is_not_overwritten_by_accident_and_admits_hindsight(registered):
    file = registered / "config/studies/it.registered.json"
    before = file.read_bytes()
    assert "as it stands" in lesion("register").output
    run_steps(STUDY.replace("0.7", "0.6"))
    refused = lesion("register", "it")
    assert (refused.exit_code, file.read_bytes()) == (2, before)
    assert "--replace" in refused.output
    assert "results of quick already" in lesion("register", "--replace").output
    study = StudyFile(Path("config/studies/it.yaml"))
    assert [standing(study, preset).after_results for preset in ("quick", "full")] == [True, False]
