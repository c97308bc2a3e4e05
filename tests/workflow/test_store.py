"""No ordinary command destroys finished training, or a file of the user's."""

import re
import shutil

import pytest
from projects import SPLITS, bare

pytestmark = pytest.mark.slow

STUDY = f"""
task: {{id: hallway:Hallway}}
{SPLITS}
seeds: 1
training: {{steps: 64, episodes: 8, checkpoints: 2}}
agents: {{gru: {{memory: gru, tune: {{width: [4, 6]}}}}}}
"""
FILE, RUN = "config/studies/it.yaml", "results/quick/it/runs/gru/0"
TRAIN = "snakemake results --until select"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    project = bare(tmp_path_factory.mktemp("store"), it=STUDY)
    project.run(TRAIN)
    return project


@pytest.fixture
def project(trained, tmp_path):
    return trained.copy(tmp_path / "copy")


def training(project):
    """How many pilots and runs it trains, and how many it restores."""
    output = project.run(TRAIN)
    return [len(re.findall(rf"(?:pilot|train) \S+: {end}", output)) for end in ("done", "restored")]


def test_earlier_code_gets_its_training_back_and_the_users_files_stay(project, trained):
    shutil.rmtree(project.folder / "results/.store")  # as after `dvc pull`
    mine = {"best.safetensors": b"a copy", "plots/curve.png": b"a picture"}
    (project.folder / RUN / "plots").mkdir()
    for name, content in mine.items():
        (project.folder / RUN / name).write_bytes(content)
    project.edit("hallway.py", "length=3", "length=2")
    assert training(project) == [3, 0]

    project.edit("hallway.py", "length=2", "length=3")
    dry = project.run(f"{TRAIN} -n")
    assert "will restore quick/it/gru, run 0" in dry and "will retrain" not in dry
    assert training(project) == [0, 3]
    own = {f"{RUN}/{name}": content for name, content in mine.items()}
    assert project.artifacts() == trained.artifacts() | own


def test_a_new_name_or_a_deleted_folder_trains_nothing_but_damage_does(project, trained):
    project.edit(FILE, "{gru:", "{small:")
    project.run("lesion clean --yes")
    assert not (project.folder / RUN).exists()
    assert training(project) == [0, 3]

    project.edit(FILE, "{small:", "{gru:")
    shutil.rmtree(project.folder / "results/quick")
    files = (project.folder / "results/.store/files").iterdir()
    max(files, key=lambda path: path.stat().st_size).write_bytes(b"damaged")
    assert training(project) == [1, 2]
    assert project.artifacts() == trained.artifacts()
    shutil.rmtree(project.folder / RUN)
    assert training(project) == [0, 1]


def test_only_gc_frees_the_space(project):
    def size():
        files = (project.folder / "results").rglob("*")
        return sum(path.stat().st_size for path in files if path.is_file())

    project.edit(FILE, "steps: 64", "steps: 32")
    training(project)
    project.edit(FILE, "steps: 32", "steps: 64")
    assert "takes 0 bytes" in project.run("lesion gc")  # the study would restore the other one
    project.edit(FILE, "steps: 64", "steps: 32")
    before = size()
    assert "add --yes" in project.run("lesion gc") and size() == before
    freed = re.search(r"Freed ([\d.]+) kB", project.run("lesion gc --yes"))[1]
    assert float(freed) == pytest.approx((before - size()) / 1000, abs=0.1) and float(freed) > 5
    assert training(project) == [0, 0]
    project.edit(FILE, "steps: 32", "steps: 64")
    assert training(project) == [3, 0]
