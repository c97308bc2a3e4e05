"""Writes the PDF, its tables and the metrics file."""

from lesion.provenance.files import write_json
from lesion.report.chapter import Chapter
from lesion.report.document import Report
from lesion.report.exports import export_table, metrics
from lesion.report.results import Results
from lesion.steps.context import Context
from lesion.study.model import Study


def run(job: Context) -> None:
    chapters = [
        Chapter(
            name, Study.parse(study), Results(job.group(name)), job.settings["registrations"][name]
        )
        for name, study in job.settings["studies"].items()
    ]
    report = Report(chapters, job.settings["preset"], job.settings["rules"])
    root = chapters[0].results.files["figures"].parents[1]
    job.outputs["pdf"].write_bytes(report.typeset(root))
    write_json(job.outputs["metrics"], {"studies": {c.name: metrics(c.results) for c in chapters}})
    for chapter in chapters:
        folder = job.outputs[f"tables-{chapter.name}"]
        folder.mkdir(exist_ok=True)
        for table in report.tables(chapter.name):
            export_table(table, folder)
