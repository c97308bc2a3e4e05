"""The step that draws a study's figures."""

from collections.abc import Iterator

from lesion.pipeline.job import Context
from lesion.report.figures import style
from lesion.report.figures.comparison import draw_comparison
from lesion.report.figures.conditions import draw_effects, draw_sweeps
from lesion.report.figures.plot import draw_analyses
from lesion.report.figures.setup import draw_learning, draw_task
from lesion.report.results import FigureIndex, Results


def figures(job: Context) -> None:
    """Saves each figure as SVG and PDF, and lists them in `index.json`."""
    folder, results, index = job.outputs["figures"], Results(job.inputs), FigureIndex(figures=[])
    folder.mkdir(exist_ok=True)
    style.use_style(job.group("font").values())
    for figure, entry in _drawn(results):
        job.tell(entry.name)
        style.save(figure, folder / entry.name)
        index.figures.append(entry)
    index.save(folder / "index.json")


def _drawn(results: Results) -> Iterator[style.Drawn]:
    yield from draw_comparison(results)
    for name, own in results.by_environment.items():
        for draw in (draw_task, draw_learning, draw_effects, draw_sweeps, draw_analyses):
            for figure, entry in draw(own):
                if name:
                    entry.name, entry.environment = f"{name}-{entry.name}", name
                yield figure, entry
