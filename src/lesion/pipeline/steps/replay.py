"""The step that records a study's replay.

A replay is a web page that steps through one episode, with and without an edit. Its still is a
picture of one step.
"""

from lesion.experiments.analysis import ANALYSES
from lesion.experiments.replay.episode import Replay, Request, choose, record
from lesion.experiments.witnesses.locked import LockedWitnesses
from lesion.pipeline.job import Context
from lesion.pipeline.specs import ReplaySpec
from lesion.pipeline.steps.experiments import reopen_lab
from lesion.report.replay import describe_replay, page, still
from lesion.results import style
from lesion.results.csv_files import read_csv
from lesion.results.indexes import ReplayIndex
from lesion.study.conditions import CONTROL
from lesion.tables import Groups

_PARTING = "first_difference"


def replay(job: Context) -> None:
    """Writes the replay of the study's most harmful intervention, and a still of it for the PDF."""
    spec = job.spec(ReplaySpec)
    folder = job.outputs["replay"]
    folder.mkdir(exist_ok=True)
    if recording := record_replay(job, Request(), among=spec.edits):
        (folder / "replay.html").write_text(page(recording, spec.name), encoding="utf-8")
        style.use_style(job.group("font").values())
        style.save(still(recording), folder / "still")
    ReplayIndex(shown=describe_replay(recording) if recording else None).save(
        folder / "replay.json"
    )


def record_replay(job: Context, request: Request, among: list[str] | None = None) -> Replay | None:
    """Plays the episode that the request picks, from the conditions `among` or else from all.
    Returns None if no such condition was played, or none by the agent that is asked for."""
    runs = job.spec(ReplaySpec).runs
    episodes = Groups(job.inputs["episodes"])
    agents = {name.split("/")[0] for name in runs}
    # A key is (agent, condition, level).
    levels = [key for key in episodes.keys if key[0] in agents and key[1] != CONTROL]
    levels = [key for key in levels if among is None or key[1] in among]
    # In a task that does not repeat, an edited episode has no untouched self to be shown beside.
    levels = [key for key in levels if not episodes.read(key, [_PARTING])[_PARTING].null_count]
    if not request.condition:  # a witness is a poor example of an edit
        conditions = {
            name: entry for run in runs.values() for name, entry in run.conditions.items()
        }
        witnessed = {name for name, entry in conditions.items() if entry.plays_a_witness}
        levels = [key for key in levels if key[1] not in witnessed]
    if not levels or (among and request.agent and request.agent not in {key[0] for key in levels}):
        return None
    row = choose(episodes, levels, request)
    name = f"{row['agent']}/{row['run']}"
    if name not in runs or row["condition"] not in runs[name].conditions:
        return None
    lab = reopen_lab(job, runs[name], f"{name}/")
    entries = runs[name].analyses.values()
    shown = [ANALYSES.of(entry) for entry in entries if entry.do in ("profile", "variables")]
    condition, machine = runs[name].conditions[row["condition"]], None
    suffices = read_csv(job.inputs["suffices"]).query("kind == 'machine' and verdict == 'yes'")
    if ((suffices["agent"] == row["agent"]) & (suffices["run"] == row["run"])).any():
        machine = LockedWitnesses.of(lab).name_state
    return record(lab, condition, row, shown, machine)
