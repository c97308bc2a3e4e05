"""Training that an earlier version stored is current today, unless something really changed."""

import hashlib
import json
import shutil
import sys
from pathlib import Path

import pytest
from builders import ROOT

from lesion.files import data_hash
from lesion.pipeline.engine import migration, store
from lesion.pipeline.engine.receipts import read_receipt
from lesion.pipeline.engine.retraining import Retraining
from lesion.pipeline.engine.usage import Hashes
from lesion.pipeline.plan import Plan
from lesion.study.training import Training

RECEIPT = Path("results/quick/mine/receipts/train/leaky/0.json")
OLD_IMPORT = "from lesion.agents.layers.base import MemoryLayer"


@pytest.fixture
def released(here):
    def copy(name):
        shutil.copytree(ROOT / "tests/workflow/released" / name, here, dirs_exist_ok=True)
        edit("parts.py", OLD_IMPORT, "from lesion import MemoryLayer")

    yield copy
    sys.modules.pop("parts", None)


def edit(path, old, new):
    Path(path).write_text(Path(path).read_text().replace(old, new))


def differences():
    """Of the first run. lesion itself counts as installed, since it lies outside the project."""
    plan = Plan({})
    return plan.graph.differences(plan.studies[0].training["leaky/0"])


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_stored_training_and_its_registration_hold(released, name):
    released(name)
    assert differences() == []
    assert Plan({}).studies[0].checked.standing.registered == ["learns"]


@pytest.mark.parametrize(
    ("path", "old", "new", "difference"),
    [
        ("parts.py", "0.9 * state", "0.8 * state", ("used", "parts")),
        ("parts.py", "import MemoryLayer", "import MemoryLayer, Hook", ("used", "parts")),
        ("config/studies/mine.yaml", "steps:", "optimizer: soap, steps:", ("settings", "training")),
        (RECEIPT, '"steps": 1500', '"steps": 1501', ("receipt", str(RECEIPT))),
    ],
)
def test_a_real_change_still_counts(released, path, old, new, difference):
    released("format-1")
    edit(path, old, new)
    assert differences() == [difference]


@pytest.mark.parametrize(("version", "expected"), [(2, []), (3, [("used", "delay.txt")])])
def test_only_earlier_formats_hashed_line_endings(released, version, expected):
    released("format-2")
    Path("delay.txt").write_bytes(b"2\r\n")
    Plan({})
    receipt = read_receipt(RECEIPT)
    receipt.files["delay.txt"] = hashlib.sha256(b"2\r\n").hexdigest()
    receipt.save(RECEIPT, version)
    assert differences() == expected


def test_a_new_key_of_a_section_needs_no_change_to_the_migration(released, monkeypatch):
    class Later(Training):
        warm_up: int = 0

    released("format-2")
    monkeypatch.setattr(migration, "Training", Later)
    receipt = read_receipt(RECEIPT)
    assert receipt.study["training"]["warm_up"] == 0
    assert receipt.study["training"]["steps"] == 1500
    assert receipt.settings == data_hash(receipt.study)


def test_the_store_keeps_and_finds_training_that_was_filed_under_earlier_settings(released):
    released("format-1")
    Plan({})
    store.add_all("quick", Hashes())
    shutil.rmtree(store.STORE / "receipts")
    earlier = store.STORE / "receipts" / json.loads(RECEIPT.read_text())["settings"][:16] / "0.json"
    earlier.parent.mkdir(parents=True)
    shutil.copy(RECEIPT, earlier)
    assert earlier not in store.unused([])

    shutil.rmtree("results/quick")
    plan = Plan({})
    found = Retraining(plan.graph, "quick").restorable(plan.studies[0].training["leaky/0"])
    assert found.path == str(earlier)
