"""A study file as people save or type it gives the clean file's jobs, or names the cause."""

import unicodedata
from pathlib import Path

import pytest
from builders import write_project

from lesion.errors import LesionError
from lesion.pipeline.plan import Plan

CLEAN = """\
title: Mémoire
task: {id: lesion/Seal-v0, options: {delay: 12}}
seeds: 2
training: {steps: 100000, learning_rate: 0.001, task: {delay: [2, 12]}}
agents:
  élève: {memory: gru, width: 16, horizon: 20}
  other: {memory: gru, width: 16, horizon: 20}
conditions:
  noise: {do: noise, at: 8, sigma: [0.5, 1]}
  far: {task: {delay: 100}}
claims:
  good: {agent: élève, above: 0.9}
"""
AGENT = "{memory: gru, width: 16, horizon: 20}"


def jobs(content, name="it.yaml"):
    write_project(Path(), it="")
    Path("config/studies/it.yaml").unlink()
    Path("config/studies", name).write_bytes(content)
    return [job.to_json() for job in Plan({}).graph.jobs.values()]


def typed(*pairs):
    text = CLEAN
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    return text.encode()


SAME = {
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16, big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "accents apart": unicodedata.normalize("NFD", CLEAN).encode(),
    "exponents": typed("0.001", "1e-3", "100000", "1e5", "100}", "1e2}", "n: 20", "n: 2e1"),
    "underscores and points": typed("100000", "100_000", "[0.5, 1]", "[.5, 1.0]"),
    "quoted": typed(
        *("12}", "'12'}", "2\n", "'2'\n", "0.001", "'1e-3'", "100000", "'1e5'", "[2,", "['2',"),
        *("8,", "'8',", "0.5,", '"0.5",', "0.9", "'0.9'", "16", "'16'", "n: 20", "n: '20'"),
    ),
    "capitals": typed("gru", "GRU", "do: noise", "do: Noise"),
    "anchors": typed(AGENT, f"&a {AGENT[:-1]} }}", AGENT, "{<<: *a}"),
}


@pytest.mark.parametrize("form", SAME)
def test_the_same_jobs(here, form):
    assert jobs(SAME[form], "it.yml") == jobs(CLEAN.encode(), "it.yml")


def test_either_ending(here):
    assert jobs(CLEAN.encode()) == jobs(CLEAN.encode(), "it.yml")


LAUGHS = "a: &a [x, x]\n" + "".join(
    f"{b}: &{b} [{f'*{a},' * 9}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)
WIPES = "".join(f"  w{n}: {{do: reset, at: {n}}}\n" for n in range(30))
MANY = "".join(f"  a{i}: {{memory: none}}\n" for i in range(9))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("latin-1"), "it.yaml:1: this is not UTF-8 text"),
        (typed("0.001", "'0,001'"), "it.yaml:4: training.learning_rate: should be a valid number"),
        (typed("  other", "\tother"), "Indent with spaces"),
        (typed("task: {id", "task:\u00a0{id"), "no-break spaces"),
        (f"```yaml\n{CLEAN}```".encode(), "Remove the ``` lines"),
        (typed("other", "../../up"), "cannot be a name"),
        (typed("far", "/tmp/x"), "cannot be a name"),
        (typed("seeds: 2", "presets: {..: {}}"), "cannot be a name"),
        (b"#" * 1_000_001, "larger than the limit of 1,000,000 bytes"),
        (LAUGHS.encode(), "with its aliases expanded"),
        (f"a: &a {'x' * 99_999}\nb: [{'*a, ' * 99}]".encode(), "1,000,000 characters"),
        (b"limits:\n" + b"- a\n" * 200_000, "the limit of 100,000 values"),
        (typed("seeds: 2", f"presets: { {n: {} for n in range(51)} }"), "the limit is 50"),
        (typed("seeds: 2", "seeds: 1000", "conditions:\n", f"conditions:\n{WIPES}"), "is 50,000"),
        (typed("agents:\n", "agents:\n  OTHER: {memory: none}\n"), "'OTHER' only in case"),
        (typed("conditions:\n", "conditions:\n  Control: {checkpoint: early}\n"), "only in case"),
        (typed("seeds: 2", "presets: {Full: {}}"), "only in case"),
        (typed("seeds: 2", "seeds: 1000", "agents:\n", f"agents:\n{MANY}"), "44,000 jobs"),
        (typed("seeds: 2", "splits: {test: [1e6, 1e12]}"), "the limit is 100,000"),
        (typed("2\n", "100\nsplits: {test: [2e5, 3e5]}\n"), "10,000,000 episodes over all runs"),
        (typed("width: 16", "width: 1e9"), "width: is 1e+09; the limit is 8,192"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_message(here, content, cause):
    with pytest.raises(LesionError) as caught:
        jobs(content)
    assert cause in str(caught.value)


@pytest.mark.parametrize("override", [{"preset": "../up"}, {"studies": "../../it"}])
def test_no_name_on_the_command_line_leads_outside(here, override):
    write_project(here, it=CLEAN)
    with pytest.raises(LesionError, match="cannot be a name"):
        Plan(override)
