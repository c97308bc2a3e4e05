import builders
import pytest

from lesion.files import read_json
from lesion.replications.dungeon.seal import Seal
from lesion.study.training import Selection, Training
from lesion.training.run import Run, TrainingConfig
from lesion.training.selection import Checkpoint, best, rule_for


def train(folder, task, tell=lambda text: None, memory="gru", **settings):
    config = TrainingConfig(task, 100, Training(**settings), range(500, 900), range(1000, 1100))
    Run(config, builders.network(task, memory, width=32).config, 0, folder).train(tell)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_ppo_learns_to_remember(tmp_path):
    train(tmp_path / "run", builders.task(delay=[3, 6]), steps=12_000)
    scores = [row["smin"] for row in read_json(tmp_path / "run/run.json")["validation"]]
    assert scores[0] < 0.6
    assert scores[-1] == 1


def test_supervised_training_learns_to_look_a_key_up(tmp_path):
    task = builders.task("lesion/Binding-v0", pairs=[2, 4], slots=4, keys=8, values=4)
    train(tmp_path / "run", task, memory="transformer", method="supervised", steps=30_000)
    scores = [row["success"] for row in read_json(tmp_path / "run/run.json")["validation"]]
    assert scores[0] < 0.5
    assert scores[-1] > 0.97


def test_it_learns_from_balanced_train_seeds_only(tmp_path):
    batches = []

    class Watched(Seal):
        def start(self, seeds, cues):
            batches.append((seeds, cues))
            return super().start(seeds, cues)

    train(tmp_path / "run", Watched(delay=2), steps=500, episodes=32, checkpoints=1)
    updates = batches[1:-1]
    assert len(updates) == 6
    assert all(seeds.min() >= 500 and seeds.max() < 900 for seeds, _ in updates)
    assert all(cues.count("moon") == 16 for _, cues in updates)


def test_a_resumed_run_ends_with_the_same_bytes(tmp_path):
    task, settings = builders.task(delay=3), {"steps": 1200, "episodes": 32, "checkpoints": 3}

    def stop_late(text):
        if text.startswith("5"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "broken", task, stop_late, **settings)
    told = []
    resumed = train(tmp_path / "broken", task, told.append, **settings)
    assert told[0] == "resuming from step 512"
    assert resumed == train(tmp_path / "whole", task, **settings)


def test_selection_takes_smin_then_return_then_the_latest():
    scores = [
        (0.5, 0.2, 9),
        (0.9, 0.4, 9),
        (0.7, 0.6, 1),
        (0.7, 0.6, 2),
        (0.7, 0.6, 2),
        (0.8, 0.5, 9),
    ]
    rows = [
        Checkpoint(file="", steps=i, success=success, smin=smin, return_=total)
        for i, (success, smin, total) in enumerate(scores)
    ]
    assert best(rows, rule_for(Selection(), rows)).steps == 4
    uncued = [row.model_copy(update={"smin": None}) for row in rows]
    assert best(uncued, rule_for(Selection(), uncued)).steps == 1
