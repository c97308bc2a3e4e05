"""The step that draws a study's figures."""

from collections.abc import Iterator
from functools import partial

from lesion.pipeline.job import Context
from lesion.pipeline.specs import FiguresSpec
from lesion.report.figures.comparison import draw_comparison
from lesion.report.figures.conditions import draw_effects, draw_sweeps
from lesion.report.figures.setup import draw_learning, draw_task
from lesion.results import style
from lesion.results.indexes import FigureIndex
from lesion.results.plot import draw_analyses, draw_profiles
from lesion.results.study import Results


def figures(job: Context) -> None:
    """Saves each figure as SVG and PDF, and lists them in `index.json`."""
    folder, index = job.outputs["figures"], FigureIndex(figures=[])
    folder.mkdir(exist_ok=True)
    style.use_style(job.group("font").values())
    for figure, entry in drawn(job):
        job.tell(entry.name)
        style.save(figure, folder / entry.name)
        index.figures.append(entry)
    index.save(folder / "index.json")


def drawn(job: Context) -> Iterator[style.Drawn]:
    """Each figure of the study, with its entry."""
    spec = job.spec(FiguresSpec)
    results = Results(job.inputs, spec.labels)
    sweeps = partial(draw_sweeps, featured=spec.featured)
    yield from draw_comparison(results)
    for name, own in results.by_environment.items():
        for draw in (draw_task, draw_learning, draw_effects, sweeps, draw_analyses, draw_profiles):
            for figure, entry in draw(own):
                if name:
                    entry.name, entry.environment = f"{name}-{entry.name}", name
                yield figure, entry
