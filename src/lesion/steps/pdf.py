"""Writes the PDF, the files for use in a paper, and the metrics file."""

from lesion.provenance.files import write_json
from lesion.report import latex
from lesion.report.chapter import Chapter
from lesion.report.document import Report
from lesion.report.exports import export_table, metrics
from lesion.report.methods import methods
from lesion.report.results import Results
from lesion.stats.comparison import summary
from lesion.stats.sheets import write_csv
from lesion.steps.context import Context
from lesion.study.model import Study


def run(job: Context) -> None:
    settings = job.settings
    chapters = [
        Chapter(
            name,
            Study.parse(study),
            Results(job.group(name)),
            settings["registrations"][name],
            settings["conditions"][name],
        )
        for name, study in settings["studies"].items()
    ]
    report = Report(chapters, settings["preset"], settings["rules"])
    root = chapters[0].results.files["figures"].parents[1]
    job.outputs["pdf"].write_bytes(report.typeset(root, list(job.group("font").values())))
    write_json(job.outputs["metrics"], {"studies": {c.name: metrics(c.results) for c in chapters}})
    write_csv(job.outputs["summary"], summary({c.name: c.results.files for c in chapters}))
    texts = {
        "methods": latex.paragraphs({c.name: methods(c.study, c.results) for c in chapters}),
        "macros": latex.macros({c.name: c.results for c in chapters}),
    }
    for name, text in texts.items():
        job.outputs[name].write_text(text, encoding="utf-8")
    for chapter in chapters:
        folder = job.outputs[f"{chapter.name}/tables"]
        folder.mkdir(parents=True, exist_ok=True)
        for table in report.tables(chapter.name):
            export_table(table, folder)
