"""What `lesion.examine` returns: its tables, and the report's pieces when they are asked for."""

import io
import json
import shutil
import warnings
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from html import escape
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pandas as pd

from lesion.errors import LesionError
from lesion.files import storage_errors
from lesion.notebook.given import Given, with_short_references
from lesion.pipeline.checks.study import CheckedStudy
from lesion.pipeline.engine import Graph, run_inline
from lesion.pipeline.job import Context, Job
from lesion.pipeline.plan import StudyJobs, add_pdf
from lesion.results.csv_files import read_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TABLES = (
    *("verdicts", "reliance", "profile", "variables", "units", "suffices", "faults"),
    *("estimates", "analyses", "by_cue", "per_run", "claims", "comparison"),
    *("over_training", "over_training_means"),
)
_DOTS_PER_INCH = 130


class Examination(dict[str, pd.DataFrame]):
    """The tables by name. A notebook shows it as the report's page one."""

    def __init__(
        self, checked: CheckedStudy, given: Given, folder: TemporaryDirectory[str]
    ) -> None:
        """Runs the study in the folder, which lives as long as this does."""
        self._given, self._folder, self._root = given, folder, Path(folder.name)
        graph = Graph()
        self._jobs = StudyJobs(graph, checked)
        self._pdf = add_pdf(graph, [self._jobs])
        files: dict[str, Path] = {}
        for job in graph.jobs.values():
            # The report's jobs wait until they are asked for.
            if job.receipt.startswith("results/"):
                files |= run_inline(job, self._root, self._root)
        super().__init__({name: read_csv(files[name]) for name in _TABLES})
        self["episodes"] = pd.read_parquet(files["episodes"])

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle holds the tables alone."""
        return dict, (dict(self),)

    @cached_property
    def scorecard(self) -> pd.DataFrame:
        """Page one, as the columns `question`, `answer`, `number` and `caveat`."""
        from lesion.report.scorecard import cards
        from lesion.results.study import Results
        from lesion.results.wording import plain

        name, study = self._jobs.checked.name, self._jobs.checked.study
        results = Results(self._context(self._pdf).group(name), study.report.labels)
        with self._given.importable():
            table = pd.DataFrame(cards(study, results))
        return table.drop(columns="bars").map(plain)

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """The report's figures by name, as Matplotlib's objects."""
        from lesion.pipeline.steps.figures import drawn
        from lesion.results.style import use_style

        by_name = {}
        with _restoring_style(), self._given.importable():
            use_style()
            for figure, entry in drawn(self._context(self._jobs.figures)):
                figure.draw_without_rendering()  # its ticks take the style now
                # IPython knows how to show a figure only once pyplot has drawn one.
                vars(figure)["_repr_png_"] = partial(_png, figure)
                by_name[entry.name] = figure
        return by_name

    def save_pdf(self, path: str | PathLike[str]) -> Path:
        """Writes the report, and returns its path. It shows the replay, so as for `save_replay` the
        agent and the environment must be as they were."""
        settings = json.loads(with_short_references(json.dumps(self._pdf.settings)))
        inputs = {k: path for k, path in self._pdf.inputs.items() if not k.endswith("_receipt")}
        self._replay  # noqa: B018, the PDF needs a picture from the replay
        self._run(self._jobs.figures)
        outputs = self._run(replace(self._pdf, settings=settings, inputs=inputs))
        return _copied(outputs["pdf"], path)

    def save_replay(self, path: str | PathLike[str]) -> Path:
        """Writes the page of the most harmful intervention. The first time, it plays that again, so
        the agent and the environment must be as they were."""
        if not self._replay.exists():
            raise LesionError("there is no replay, since no intervention could be made.")
        return _copied(self._replay, path)

    @cached_property
    def _replay(self) -> Path:
        """The replay's page, which is made when it is first needed."""
        try:
            return self._run(self._jobs.replay)["replay"] / "replay.html"
        except LesionError as error:
            cause = str(error).partition(" Run the workflow")[0]
            hint = "If the agent or the environment has changed since, call lesion.examine again."
            raise LesionError(f"{cause} {hint}") from None

    def _run(self, job: Job) -> dict[str, Path]:
        with _restoring_style(), self._given.importable():
            return run_inline(job, self._root, self._root)

    def _context(self, job: Job) -> Context:
        return Context(job.settings, {k: self._root / path for k, path in job.inputs.items()}, {})

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        lines = (" ".join(filter(None, card)) for card in self.scorecard.to_numpy())
        printer.text("\n".join([*lines, self._small_print]))

    def _repr_html_(self) -> str:
        parts = [
            f"<p><b>{escape(question)}</b><br>{escape(' '.join(filter(None, rest)))}</p>"
            for question, *rest in self.scorecard.to_numpy()
        ]
        profiles = [figure for name, figure in self.figures.items() if name.startswith("profile-")]
        if profiles:
            source = f"data:image/png;base64,{b64encode(_png(profiles[0])).decode()}"
            parts.append(f'<img alt="What its action owes to each past step" src="{source}">')
        parts.append(f"<p><small>{escape(self._small_print)}</small></p>")
        # MathJax would set text between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    @property
    def _small_print(self) -> str:
        """The note under the answers, on their intervals and on what else this object offers."""
        text = "Brackets are 95% intervals."
        if "†" in self.scorecard.to_csv():
            text += " † One run: it covers test episodes only."
        tables = ", ".join(name for name, table in self.items() if len(table))
        return (
            f"{text} Tables: {tables}. See also .figures, .save_pdf(path) and .save_replay(path)."
        )


@contextmanager
def _restoring_style() -> Iterator[None]:
    """Restores Matplotlib's style and the filters of warnings after the block, as drawing changes
    both."""
    from matplotlib import rc_context

    with rc_context(), warnings.catch_warnings():
        yield


def _png(figure: "Figure") -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=_DOTS_PER_INCH)
    return content.getvalue()


def _copied(source: Path, target: str | PathLike[str]) -> Path:
    with storage_errors():
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copyfile(source, target))
