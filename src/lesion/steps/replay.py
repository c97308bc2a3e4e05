"""Writes the replay of a study's most harmful intervention, and a still of it for the PDF."""

from lesion.experiments.replay.choosing import Request, choose
from lesion.experiments.replay.recording import Recording, record
from lesion.provenance.files import write_json
from lesion.provenance.tables import Groups
from lesion.report.figures import style
from lesion.report.replay.page import facts, page
from lesion.report.replay.still import still
from lesion.steps.context import Context
from lesion.steps.experiment import open_lab
from lesion.study.conditions import CONTROL, Condition


def run(job: Context) -> None:
    folder = job.outputs["replay"]
    folder.mkdir(exist_ok=True)
    shown = None
    if recording := replay(job, Request(), among=job.settings["edits"]):
        (folder / "replay.html").write_text(page(recording, job.settings["name"]), encoding="utf-8")
        style.use_style(job.group("font").values())
        figure, step = still(recording)
        style.save(figure, folder / "still")
        shown = {**facts(recording), "step": step, "heat": recording.control.heat is not None}
    write_json(folder / "replay.json", {"shown": shown})


def replay(job: Context, request: Request, among: list[str] | None = None) -> Recording | None:
    """None if no agent took any of the conditions `among`."""
    if among == []:
        return None
    episodes, agents = (
        Groups(job.inputs["episodes"]),
        {r.split("/")[0] for r in job.settings["runs"]},
    )
    levels = [
        key
        for key in episodes.keys
        if key[0] in agents and key[1] != CONTROL and (among is None or key[1] in among)
    ]
    if not levels or (among and request.agent and request.agent not in {key[0] for key in levels}):
        return None
    row = choose(episodes, levels, request)
    name = f"{row['agent']}/{row['run']}"
    if name not in job.settings["runs"]:
        return None
    settings = job.settings["runs"][name]
    if row["condition"] not in settings["conditions"]:
        return None
    lab = open_lab(job, settings, job.inputs[f"{name}/lock"])
    return record(lab, Condition.parse(settings["conditions"][row["condition"]]), row)
