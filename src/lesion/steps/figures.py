"""Draws a study's figures as SVG and PDF."""

from lesion.provenance.files import write_json
from lesion.report.figures import analyses, effects, learning, style, sweeps, task
from lesion.report.results import Results
from lesion.steps.context import Context


def run(job: Context) -> None:
    folder = job.outputs["figures"]
    folder.mkdir(exist_ok=True)
    style.use_style(job.group("font").values())
    results = Results(job.inputs)
    index = []
    for module in (task, learning, effects, sweeps, analyses):
        for drawn in module.draw(results):
            job.tell(drawn.name)
            style.save(drawn.figure, folder / drawn.name)
            index.append({"name": drawn.name, "kind": drawn.kind, **drawn.facts})
    write_json(folder / "index.json", {"figures": index})
