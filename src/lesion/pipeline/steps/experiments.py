"""The steps that play test episodes: the control, each experiment, and the task audit.

A lab holds one run's agent with its task and seeds, and plays its episodes. A lock is the file that
names a run's selected checkpoint, with its hash.
"""

from functools import partial

from lesion.agents.random_policy import UniformPolicy
from lesion.errors import Unavailable
from lesion.experiments.audit.task import audit_task, save_pictures
from lesion.experiments.control import (
    critic_hash,
    read_mode,
    restore_control,
    run_facts,
    save_control,
)
from lesion.experiments.lab import Lab, PlayMode
from lesion.experiments.runner import ExperimentRunner
from lesion.files import write_json
from lesion.pipeline.job import Context
from lesion.pipeline.specs import AuditSpec, RunSpec
from lesion.results.records import StudyAudit
from lesion.tasks.make import make_task
from lesion.training.selection import Lock


def control(job: Context) -> None:
    """Plays one run's control on the test episodes, checks it, and runs the experiments behind the
    standard verdicts."""
    spec = job.spec(RunSpec)
    folder = job.outputs["control"]
    lab = open_lab(job, spec)
    experiments = ExperimentRunner(lab, job.show_progress)
    experiments.run_control()
    experiments.run_all(spec.conditions, spec.analyses)
    facts = run_facts(lab)
    lock = Lock.load(job.inputs["lock"])
    facts.scaling = lock.scaling
    if lock.rule and lock.selected and not lock.is_ours:
        facts.weights = critic_hash(lab.test.control) or lock.selected.sha256
    experiments.write(folder, facts)
    save_control(lab, folder)


def experiment(job: Context) -> None:
    """Runs one condition or analysis on a run's locked checkpoint, beside its stored control; or
    all those that play its locked witnesses."""
    spec = job.spec(RunSpec)
    lab = reopen_lab(job, spec)
    experiments = ExperimentRunner(lab, job.show_progress)
    experiments.run_all(spec.conditions, spec.analyses)
    experiments.write(job.outputs["played"])


def over_training(job: Context) -> None:
    """Plays the control and some conditions on the test episodes, at each checkpoint of a run whose
    selection is locked already. Each step gets a folder."""
    spec, lock = job.spec(RunSpec), Lock.load(job.inputs["lock"])
    folder, mode = job.outputs["over_training"], read_mode(job.inputs["control"])
    splits = {name: job.split(name) for name in ("validation", "test")}
    task = make_task(spec.task)
    folder.mkdir(exist_ok=True)
    for steps, checkpoint in lock.by_step.items():
        load = partial(spec.load, lock.model_copy(update={"selected": checkpoint}))
        lab = Lab(load, spec.task, splits, spec.seed, spec.sampled, mode=mode, made=task)
        experiments = ExperimentRunner(lab, partial(_at_step, job, steps))
        experiments.run_control()
        experiments.run_all(spec.conditions, {})
        experiments.write(folder / str(steps))
    write_json(folder / "steps.json", {"steps": list(lock.by_step)})


def _at_step(job: Context, steps: int, text: str) -> None:
    job.show_progress(f"step {steps:,}: {text}")


def untrained(job: Context) -> None:
    """Repeats the experiments behind the source's findings on the run's untrained network. Its
    folder stays without tables if there is no such network."""
    spec, lock = job.spec(RunSpec), Lock.load(job.inputs["lock"])
    folder, mode = job.outputs["untrained"], read_mode(job.inputs["control"])
    splits = {name: job.split(name) for name in ("validation", "test")}
    try:
        load = partial(spec.load, lock, "initial")  # whichever checkpoint a condition names
        lab = Lab(lambda _, task: load(task), spec.task, splits, spec.seed, spec.sampled, mode=mode)
    except Unavailable as error:
        write_json(folder / "missing.json", {"reason": str(error)})
        return
    experiments = ExperimentRunner(lab, job.show_progress)
    experiments.run_control()
    experiments.run_all(spec.conditions, spec.analyses)
    experiments.write(folder)


def audit(job: Context) -> None:
    """Audits the task under each variant: leaks, trivial policies' scores, repeated episodes."""
    spec = job.spec(AuditSpec)
    folder = job.outputs["audit"]
    folder.mkdir(exist_ok=True)
    splits = {name: job.split(name) for name in ("train", "validation", "test")}
    train = splits["train"] if spec.trains else range(0)
    audited = StudyAudit(variants={}, pictures=[])
    for variant, task in spec.tasks.items():
        lab = Lab(lambda _, made: UniformPolicy(made), task, splits, run=0, sampled=True)
        training_runner = lab.variant(spec.training[variant]).test.runner
        audited.variants[variant] = audit_task(variant, lab, training_runner, splits["test"], train)
        if variant in spec.pictured:
            audited.pictures += save_pictures(task, lab.test, folder, variant)
    audited.save(folder / "audit.json")


def open_lab(job: Context, spec: RunSpec, run: str = "", mode: PlayMode | None = None) -> Lab:
    """Returns a lab with the run's agent, loaded through its lock, on the validation and test
    seeds. In a job that reads several runs, `run` starts the names of this one's: `gru/0/`."""
    splits = {name: job.split(name) for name in ("validation", "test")}
    load = partial(spec.load, Lock.load(job.inputs[f"{run}lock"]))
    witnesses = job.inputs.get(f"{run}witnesses")
    return Lab(load, spec.task, splits, spec.seed, spec.sampled, mode=mode, witnesses=witnesses)


def reopen_lab(job: Context, spec: RunSpec, run: str = "") -> Lab:
    """Returns the lab of `open_lab`, with the run's stored control episodes."""
    control = job.inputs[f"{run}control"]
    lab = open_lab(job, spec, run, read_mode(control))
    restore_control(lab, control)
    return lab
