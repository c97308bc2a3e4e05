"""The step that draws a study's figures."""

from collections.abc import Iterator
from functools import partial

from lesion.pipeline.job import Context
from lesion.pipeline.specs import FiguresSpec
from lesion.questions.comparison.figures import draw_comparison
from lesion.report.figures.analyses import draw_analyses, draw_questions
from lesion.report.figures.conditions import draw_effects, draw_sweeps
from lesion.report.figures.over_training import draw_over_training
from lesion.report.figures.setup import draw_learning, draw_task
from lesion.results import style
from lesion.results.indexes import FigureIndex
from lesion.results.study import Results


def figures(job: Context) -> None:
    """Saves each figure as SVG and PDF, and lists them in `index.json`."""
    folder, index = job.outputs["figures"], FigureIndex(figures=[])
    folder.mkdir(exist_ok=True)
    style.use_style(job.group("font").values())
    for figure, entry in drawn(job):
        job.show_progress(entry.name)
        style.save(figure, folder / entry.name)
        index.figures.append(entry)
    index.save(folder / "index.json")


def drawn(job: Context) -> Iterator[style.Drawn]:
    """Yields each figure of the study, with its entry for the index."""
    spec = job.spec(FiguresSpec)
    results = Results(job.inputs, spec.labels)
    sweeps = partial(draw_sweeps, featured=spec.featured)
    yield from draw_comparison(results)
    for environment, part in results.by_environment.items():
        opening = draw_task, draw_learning, draw_over_training
        for draw in (*opening, draw_effects, sweeps, draw_analyses, draw_questions):
            for figure, entry in draw(part):
                if environment:
                    entry.name, entry.environment = f"{environment}-{entry.name}", environment
                yield figure, entry
