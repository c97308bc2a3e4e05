"""The figures that analyses and questions draw themselves."""

from collections.abc import Iterator

from lesion.experiments.stored import analysis_of
from lesion.questions.question import asked
from lesion.results.indexes import FigureEntry
from lesion.results.plot import Plot
from lesion.results.study import Results
from lesion.results.style import Drawn


def draw_analyses(results: Results) -> Iterator[Drawn]:
    """Yields the figure of each analysis that has one."""
    for name in results.experiments("analysis"):
        analysis = analysis_of(results, name)
        if figure := analysis.draw_figure(Plot(results, name)):
            file, caption = f"analysis-{name}", analysis.figure_caption()
            entry = FigureEntry(name=file, kind="analysis", analysis=name, caption=caption)
            yield figure.figure, entry  # `.figure` also works if it returned an Axes


def draw_questions(results: Results) -> Iterator[Drawn]:
    """Yields the figures of the questions."""
    for question in asked(results.facts.questions):
        yield from question.figures(results)
