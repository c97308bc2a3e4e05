"""A user's own trainer is the rule `train`, under the real Snakemake and DVC."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from builders import ROOT, pdf_text, read
from projects import PDF, SPLITS, Project, bare

from lesion.files import read_json

pytestmark = pytest.mark.slow
STUDY = "config/studies/it.yaml"
IT = f"""\
task: {{id: hallway:Hallway}}
{SPLITS}
seeds: [0, 1]
agents:
  mine:
    train: python counting_trainer.py {{seed}} {{out}} --note={{note}}
      "{{train_start}} {{train_stop}}"
    note: it's $HOME; "x" {{seed}}
    checkpoints: saved/net-*.txt
    adapter: handmade:from_file
conditions: {{opposite: {{do: patch, donor: twin, at: decision}}}}
over_training: opposite
analyses: {{}}
witnesses: {{kinds: []}}
claims: {{good: {{agent: mine, above: 0.5}}}}
"""
TRAIN = "snakemake --cores 1 results/quick/it/receipts/train/mine/0.json"
TRAIN += " results/quick/it/receipts/train/mine/1.json"
HABITS = """
os.path.exists("local.json")
os.makedirs("listed", exist_ok=True)
os.mkdir(f"listed/run{len(os.listdir('listed'))}")
os.makedirs(next(f"probed/{n}" for n in range(9) if not os.path.exists(f"probed/{n}")))
Path(out + "_final.txt").write_text("uses")
Path(out, "linked").symlink_to(Path(out, "saved"))
"""


def calls(project):
    """The calls of the trainer since the last look."""
    log = project.folder / "calls.jsonl"
    lines = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return sorted(map(json.loads, lines), key=lambda call: call["seed"])


def trained(project, command="snakemake --cores 2 results"):
    project.run(command)
    return [call["seed"] for call in calls(project)]


def untrained(folder):
    project = bare(folder, it=IT)
    for name in ("counting_trainer.py", "handmade.py"):
        shutil.copy(ROOT / "tests/gallery" / name, folder)
    (folder / "trainer_settings.py").write_text("LEARNS_AT = 100\n")
    (folder / "faults.txt").write_text("none")
    return project


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    project = untrained(tmp_path_factory.mktemp("own") / 'my $HOME\'s "study"')
    project.run("lesion check && snakemake -n report")
    assert not calls(project)
    project.run("lesion report")
    return project, calls(project)


@pytest.fixture
def project(first, tmp_path):
    return first[0].copy(tmp_path / "moved")


def test_it_is_told_its_values_as_single_arguments_and_no_test_seed(first):
    project, told = first
    assert [call["seed"] for call in told] == [0, 1]
    assert told[0]["others"] == ['--note=it\'s $HOME; "x" {seed}', "0 100"]
    assert not [name for name in told[0]["env"] if name.startswith("LESION")]
    assert "training with seed 1" in (project.folder / "logs/quick/it/train/mine/1.log").read_text()
    assert "was told the train seeds and no others" in pdf_text(project.folder / PDF)


def test_its_checkpoints_are_selected_locked_and_followed(first):
    project, results = first[0], first[0].folder / "results/quick/it"
    lock = read_json(results / "locks/mine/1/selection.json")
    assert lock["selected"]["file"] == "results/quick/it/runs/mine/1/saved/net-200.txt"
    assert [each["success"] for each in lock["validation"]] == [0.5, 1, 1, 0.5]
    table = read(results, "over_training").query("run == 1 and metric == 'success_change'")
    assert dict(zip(table["step"], table["estimate"], strict=True)) == {
        0: 0,
        100: -1,
        200: -1,
        1000: 0,
    }
    assert (results / "runs/mine/1/last.txt").read_text() == "ignores "
    assert (
        r"ClaimGoodVerdict}{supported}" in (project.folder / "reports/quick/macros.tex").read_text()
    )
    why = project.run("lesion verify --replay 2 > /dev/null && lesion why it good")
    assert "used: counting_trainer.py, trainer_settings.py" in why
    assert "saved/net-200.txt" in why
    assert len(why.splitlines()) <= 24 < len(project.run("lesion why it good --all").splitlines())


def test_only_what_it_used_trains_it_again(project):
    project.edit(STUDY, "test: [200, 220]", "test: [300, 320]")
    project.edit(STUDY, "validation: [100, 120]", "validation: [120, 140]")
    project.edit(STUDY, "saved/net-*.txt", "saved/net-*0.txt")
    project.edit("counting_trainer.py", "seed, out,", "# A comment.\nseed, out,")
    assert trained(project) == []
    project.edit(STUDY, "seeds: [0, 1]", "seeds: [0, 1, 5]")
    assert trained(project) == [5]
    project.edit("faults.txt", "none", "still none")  # only the run of seed 1 reads it
    assert trained(project) == [1]
    project.edit("trainer_settings.py", "100", "200")
    assert trained(project) == [0, 1, 5]
    project.edit("trainer_settings.py", "200", "100")
    assert trained(project) == []  # restored from the store
    assert (project.folder / "results/quick/it/runs/mine/0/saved/net-100.txt").read_text() == "uses"


def test_keep_carries_it_over_a_refactor_and_follows_the_new_module(project):
    (project.folder / "constants.py").write_text("LEARNS_AT = 100\n")
    (project.folder / "trainer_settings.py").write_text("from constants import LEARNS_AT\n")
    assert "on your word" in project.run("lesion keep")
    assert trained(project) == []
    project.edit("constants.py", "100", "200")
    assert "constants.py changed" in project.run("lesion check")


def test_a_script_that_hides_python_from_lesion_still_counts_what_it_imports(tmp_path):
    project = untrained(tmp_path / "hidden")
    (project.folder / "go.sh").write_text('PYTHONPATH=. python counting_trainer.py "$@"\n')
    project.edit(STUDY, "python counting_trainer.py", "sh go.sh")
    project.run(TRAIN)
    assert "will retrain" not in project.run("lesion check")
    project.edit("faults.txt", "none", "still none")
    assert "faults.txt changed" in project.run("lesion check")
    project.edit("faults.txt", "still none", "none")
    project.edit("trainer_settings.py", "100", "200")
    assert "trainer_settings.py changed" in project.run("lesion check")


def test_numbered_logs_count_for_nothing_and_an_optional_file_counts(tmp_path):
    project = untrained(tmp_path / "habits")
    with (project.folder / "counting_trainer.py").open("a") as script:
        script.write(HABITS)
    project.run(TRAIN)
    assert (project.folder / "results/quick/it/runs/mine/0/run_final.txt").read_text() == "uses"
    assert (project.folder / "results/quick/it/runs/mine/0/linked/net-0.txt").is_file()
    for logs in ("listed", "probed"):
        shutil.rmtree(project.folder / logs)  # as in a clone
    assert "will retrain" not in project.run("lesion check")
    (project.folder / "local.json").write_text("{}")
    assert "local.json" in project.run("lesion check")


def test_a_forged_checkpoint_or_choice_is_found(project):
    project.edit("results/quick/it/locks/mine/0/selection.json", "net-200", "net-100")
    project.edit("results/quick/it/runs/mine/1/saved/net-1000.txt", "ignores", "uses")
    output = project.run("lesion verify", fails=True)
    assert "mine/0/selection.json: does not follow" in output
    assert "net-1000.txt: is not what train quick/it/mine/1 wrote" in output


def test_a_failing_trainer_gives_one_message_and_loses_no_other_run(tmp_path):
    project = untrained(tmp_path / "faulty")
    for fault, said in [
        ("raises", "failed with status 1; see logs/quick/it/train/mine/1.log"),
        ("killed", "was ended by SIGKILL"),
        ("idle", "wrote nothing"),
    ]:
        (project.folder / "faults.txt").write_text(fault)
        output = project.run("lesion report --cores 2", fails=True)
        assert output.count("the trainer") == output.count(said) == 1
        assert ("the loss is NaN" in output) == (fault == "raises")
    assert [call["seed"] for call in calls(project)] == [0, 1, 1, 1]


def test_a_clone_pulls_and_trains_nothing_and_dvc_shows_few_figures(tmp_path):
    Project(tmp_path).run("lesion init origin")
    origin = untrained(tmp_path / "files")
    shutil.copytree(origin.folder, tmp_path / "origin", dirs_exist_ok=True)
    origin = Project(tmp_path / "origin")
    assert sys.prefix not in (origin.folder / "dvc.yaml").read_text()
    dvc = Path(sys.executable).with_name("dvc")
    origin.run(f"{dvc} repro", PATH="/usr/bin:/bin")  # with no environment activated
    assert len(calls(origin)) == 2
    origin.run(f"dvc remote add -d store {tmp_path}/remote && git add -A && git commit -qm a")
    origin.run(f"dvc push && git clone -q . {tmp_path}/clone")
    clone = Project(tmp_path / "clone")
    assert trained(clone, "dvc pull && dvc repro") == []
    assert len(clone.run("dvc exp show --csv").splitlines()[0].split(",")) <= 15
    plots = json.loads(clone.run("dvc plots diff --json 2> /dev/null"))["data"]
    points = plots["reports/quick/learning.csv"][0]["content"]
    assert len(points["data"]["values"]) >= 8
    assert "opposite" in str(plots["reports/quick/effects.csv"])


@pytest.mark.parametrize("example", ["own-sb3", "own-jax"])
def test_an_example_goes_from_a_new_folder_to_a_pdf(tmp_path, example):
    Project(tmp_path).run(f"lesion init new --study {example}")
    project = Project(tmp_path / "new")
    project.edit(f"config/studies/{example}.yaml", "  smoke:\n", "  smoke:\n    seeds: 1\n")
    output = project.run("lesion report --preset smoke")
    assert "fork" not in output
    assert "was trained by the command" in pdf_text(project.folder / "reports/smoke/report.pdf")
    assert read(project.folder / "results/smoke" / example, "over_training")["step"].nunique() > 1
    assert not any("import lesion" in path.read_text() for path in project.folder.glob("*.py"))
