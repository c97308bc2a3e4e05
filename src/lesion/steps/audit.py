"""Audits the task under each variant: leaks, a random policy's scores, repeated episodes."""

from lesion.agents.indifferent import Indifferent
from lesion.experiments.audit.baselines import trivial_baseline
from lesion.experiments.audit.leaks import find_leak
from lesion.experiments.audit.overlap import overlap
from lesion.experiments.audit.pictures import save_pictures
from lesion.experiments.lab import Lab
from lesion.provenance.files import write_json
from lesion.rollout.scores import scores
from lesion.steps.context import Context
from lesion.study.task import TaskSettings


def run(job: Context) -> None:
    folder = job.outputs["audit"]
    folder.mkdir(exist_ok=True)
    splits = {name: job.split(name) for name in ("train", "validation", "test")}
    train = splits["train"] if job.settings["trains"] else range(0)
    audits, pictures = {}, None
    for variant, settings in job.settings["tasks"].items():
        task = TaskSettings.parse(settings)
        lab = Lab(lambda _, opened: Indifferent(opened), task, splits, run=0, sampled=True)
        trainer = lab.variant(job.settings["training"]).test.player
        returns = lab.test.control.returns
        audits[variant] = {
            "variant": variant,
            "cues": [str(cue) for cue in lab.task.cues],
            "random": scores(lab.test.control),
            "random_reach": float(1.96 * returns.std() / len(returns) ** 0.5),
            "trivial": trivial_baseline(lab.validation, lab.test),
            "leak": find_leak(lab.validation, lab.test),
            **overlap(lab.test.player, trainer, splits["test"], train),
        }
        pictures = save_pictures(task, lab.test, folder) if pictures is None else pictures
    write_json(folder / "audit.json", {"variants": audits, "pictures": pictures})
