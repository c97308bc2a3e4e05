"""The docs' examples run, and their links lead somewhere."""

import re
from pathlib import Path

from builders import ROOT, read, run_steps, verdicts


def test_the_worked_examples_of_a_task_and_an_intervention(here):
    page = (ROOT / "docs/architecture.md").read_text()
    edits, tasks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    Path("my_edits.py").write_text(edits)
    Path("my_tasks.py").write_text(tasks)
    folder = run_steps("""
        task: {id: my_tasks:Coin, options: {delay: 9}}
        splits: {train: [0, 10]}
        agents: {it: {adapter: handmade:uses_hint}}
        conditions: {scaled: {do: my_edits:Scale, factor: [0, 0.5], at: 8}}
    """)
    assert verdicts(folder)["it"] == ["yes", "yes", "yes"]
    scaled = read(folder, "estimates").query("condition == 'scaled' and metric == 'success'")
    assert scaled["estimate"].tolist() == [0.5, 1]


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            assert not anchor or anchor in anchors(linked), f"{page.name}: {target}#{anchor}"
