"""`lesion export` writes a locked agent, or its stand-in, as an ONNX file."""

from pathlib import Path

from lesion.agents.sources.base import require_extra
from lesion.errors import LesionError, unknown
from lesion.files import write_atomically
from lesion.pipeline.engine import run_pinned, start_pinned
from lesion.pipeline.exporting import Exported, StandInRequest, export
from lesion.pipeline.plan import Plan, StudyJobs
from lesion.results.csv_files import read_csv
from lesion.results.facts import StudyFacts
from lesion.results.wording import counted

_IN_THE_TEST = {
    "yes": "It did as well as the agent in the test.",
    "no": "It did worse than the agent in the test.",
}


def write_export(
    study: str, preset: str | None, agent: str | None, run: int | None, stand_in: bool, out: Path
) -> str:
    """Writes the file, and returns what a user should know of it."""
    if out.suffix.lower() != ".onnx":
        raise LesionError(f"--out should name an .onnx file, but is {out}.")
    require_extra(out, "onnx", ["onnx", "onnxruntime"])
    plan = Plan({"studies": [study], **({"preset": preset} if preset else {})})
    (jobs,) = plan.studies
    agent, runs = _pick_runs(jobs, agent, run)
    if not plan.graph.is_current(jobs.statistics):
        raise LesionError(f"the results of {study} are missing or out of date. Run: lesion report")
    locked = StudyFacts.load(Path(jobs.statistics.outputs["levels"])).witnesses.get(agent, {})
    run = next((seed for seed in runs if seed in locked and locked[seed].learned), runs[0])
    request = None
    if stand_in:
        folder, settings = (
            jobs.statistics.inputs.get(f"{agent}/{run}/witnesses"),
            jobs.checked.study,
        )
        train = range(*settings.splits.train)
        request = StandInRequest(Path(folder) if folder else None, train, settings.verdicts.margin)
    start_pinned(plan.pin_instructions)
    exported = run_pinned(export, jobs.controls[f"{agent}/{run}"], request)
    try:
        write_atomically(out, exported.content)
    except OSError as error:
        raise LesionError(f"{out} cannot be written ({error.strerror}).") from None
    if not stand_in:
        return f"It holds run {run} of {agent}."
    sees = f"the present and {counted(exported.frames, 'past step')}"
    sees = sees if exported.frames else "only the present"
    outcome = _outcome(jobs, agent, run, exported)
    return f"It holds the stand-in of run {run} of {agent}, which sees {sees}. {outcome}"


def _pick_runs(jobs: StudyJobs, agent: str | None, run: int | None) -> tuple[str, list[int]]:
    """Returns the agent and the runs that are asked for; by default the only one, and all."""
    subjects = jobs.checked.subjects
    if agent is None and len(subjects) > 1:
        raise LesionError(f"say which agent, with --agent: {', '.join(subjects)}.")
    agent = agent or next(iter(subjects))
    if agent not in subjects:
        raise LesionError(unknown("agent", agent, subjects))
    runs = list(subjects[agent].runs)
    if run is not None and run not in runs:
        raise LesionError(unknown(f"run of {agent}:", run, runs))
    return agent, runs if run is None else [run]


def _outcome(jobs: StudyJobs, agent: str, run: int, exported: Exported) -> str:
    """Says how the stand-in did: in the test if that settles it, and else in validation."""
    in_validation = (
        f"It did {'as well as' if exported.passed else 'worse than'} the agent in validation"
    )
    if not exported.locked:
        return f"{in_validation}, and has not been tested."
    rows = read_csv(Path(jobs.statistics.outputs["suffices"]))
    is_this = (rows["agent"] == agent) & (rows["run"] == run) & (rows["kind"] == "stand-in")
    verdict = rows[is_this]["verdict"].iloc[-1]
    return _IN_THE_TEST.get(verdict, f"{in_validation}, and the test leaves that open.")
