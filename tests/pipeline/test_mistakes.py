"""Every mistake gives one message with file, line, cause and the nearest valid spelling."""

import json
import subprocess
import sys

import jsonschema
import pytest
from builders import ROOT, write_project
from typer.testing import CliRunner

from lesion.cli.main import app
from lesion.errors import LesionError
from lesion.pipeline.checks.schema import study_schema
from lesion.pipeline.plan import Plan
from lesion.study.document import read_document

BASE = "task: {id: lesion/Seal-v0}\nagents:\n  none: {memory: none}\n  gru: {memory: gru}\n"
RESET = "conditions:\n  reset: {do: reset, at: [2, 4]}\nclaims:\n  c: {above: 0, "
MISTAKES = [
    ("trainig: {}", 5, "unknown key 'trainig'. Did you mean 'training'?"),
    ("training:\n  learning_rat: 1", 6, "Did you mean 'learning_rate'?"),
    ("training: {steps: many}", 5, "training.steps: should be a valid integer"),
    ("training: {steps: true}", 5, "should be a number"),
    ("training: {steps: -1}", 5, "greater than or equal to 1, but is -1"),
    ("training: {learning_rate: .nan}", 5, "finite"),
    (
        "training: {task: {dealy: 3}}",
        5,
        "training.task.dealy: unknown key 'dealy'. Did you mean 'delay'?",
    ),
    ("training:\n  curriculum:\n    - task: {dealy: 3}", 7, "Did you mean 'delay'?"),
    ("training: {curriculum: [{delay: 3}]}", 5, "unknown key 'delay'"),
    ("training: {curriculum: [{steps: 60000}]}", 5, "leaves none for the task itself"),
    ("training: {curriculum: [{steps: 0.2}]}", 5, "a number of steps or a percentage"),
    ("  x: {memory: gru, training: {curriculum: []}}", 5, "all agents take the same curriculum"),
    ("variants: {a: {agents: gur}}", 5, "Did you mean 'gru'?"),
    ("variants: {a: {training: {step: 1}}}", 5, "variants.a.training.step: unknown key"),
    ("findings: {It is so: {claims: c}}", 5, "unknown claim 'c'"),
    ("findings: {It is so: {}}", 5, "needs either its claims"),
    ("claims:\n  c: {agent: gru, above: 0, given: c}", 6, "its own condition"),
    ("claims:\n  c: {agent: gru, above: 0, each: cue, metric: smin}", 6, "over all cues"),
    (
        "  x: {adapter: handmade:stateless}\n"
        "claims: {c: {agent: gru, versus: x, above: 0, each: run}}",
        6,
        "different runs",
    ),
    (
        "claims:\n  c: {agent: gru, above: 0, given: d}\n  d: {agent: gru, above: 0, given: c}",
        6,
        "c → d → c",
    ),
    (
        "  x:\n    memory: gru\n    sweep: {widht: [8, 9]}",
        7,
        "sweep.widht: unknown key 'widht'. Did you mean 'width'?",
    ),
    ("  x:\n    memory: gru\n    tune: {learning_rate: [1, 2]}", 7, "as training.learning_rate"),
    ("  x:\n    memory: gru\n    tune:\n      training: {gama: [1, 0]}", 8, "mean 'gamma'?"),
    ("  x:\n    memory: gru\n    sweep: {training.gamma: [0, 2]}", 7, "less than or equal to 1"),
    ("  x:\n    memory: gru\n    tune: {width: [8, 1e5]}", 7, "the limit is 8,192"),
    ("  x:\n    sweep: {memory: [gru, lsmt]}", 6, "Did you mean 'lstm'?"),
    ("  x: {memory: gru, sweep: {width: []}}", 5, "an empty list"),
    (f"  x: {{memory: gru, sweep: {{width: {[*range(1, 300)]}}}}}", 5, "the limit is 256"),
    (f"  x: {{memory: gru, sweep: {{width: {[*range(1, 9)]}}}}}\nseeds: 900", 2, "limit is 20,000"),
    ("  x: {memory: gru, tune: {training.steps: [1, 2]}}", 5, "use sweep"),
    ("  x: {adapter: handmade:stateless, tune: {options.a: [1, 2]}}", 5, "trained here"),
    (
        "  x: {memory: gru, sweep: {width: [8]}}\n  y: {memory: lstm, match: x}",
        6,
        "has no one size",
    ),
    ("  x: {memory: gru, sweep: {width: [8]}}\n  x-width-8: {memory: gru}", 6, "is taken"),
    ("  x: {memory: gru, training: {recipe: auto}}", 5, "the same tuning effort"),
    ("variants:\n  a: {task: {id: CartPol-v1}}", 6, "variants.a.task.id: unknown task"),
    ("variants:\n  a: {task: {id: lesion/Door-v0, detuor: 3}}", 6, "Did you mean 'detour'?"),
    ("variants:\n  a: {task: {id: CartPole-v1, metrics: x}}", 6, "holds for all variants"),
    ("comparison: {normalize: [1, 0]}", 5, "1 is not below 0"),
    ("comparison: {normalize: minmax}", 5, "should be [low, high]"),
    ("variants: {a: {}, b: {}}\ncomparison: {normalize: {a: [0, 1]}}", 6, "for the variant b"),
    ("training: 3", 5, "should be a mapping, but is 3"),
    ("seeds: [1, 1]", 5, "lists a seed twice"),
    ("seeds: three", 5, "should be a count or a list of seeds"),
    ("splits:\n  test: [99000, 99100]", 6, "test [99000, 99100] overlaps train [0, 100000]"),
    ("splits:\n  test: [9, 9]", 6, "holds no seed"),
    ("format: 2", 5, "unknown value '2'"),
    ("evaluation: {actions: gredy}", 5, "Did you mean 'greedy'?"),
    ("  x: {memory: lsmt}", 5, "unknown memory 'lsmt'. Did you mean 'lstm'?"),
    ("  x: {memory: gru, widht: 8}", 5, "Did you mean 'width'?"),
    ("  x: {memroy: gru}", 5, "Did you mean 'memory'?"),
    ("  x: {memory: gru, match: gur}", 5, "Did you mean 'gru'?"),
    ("  x: {memory: gru, training: {epoch: 1}}", 5, "agents.x.training.epoch: unknown key"),
    ("  x: {adapter: nowhere:build}", 5, "no module 'nowhere'"),
    ("  x: {adapter: handmade:statless}", 5, "Did you mean 'stateless'?"),
    ("  x: {memory: gru, times: 4}", 5, "only with match"),
    ("training: {task: {delay: 2}}\nvariants: {a: {task: {delay: 3}}}", 5, "trained alike"),
    ("conditions:\n  a: {do: block, at: 1, agents: gru}", 6, "has no site 'retrieval'"),
    ("conditions:\n  a: {do: context, at: 1, change: keep-last}", 6, "keep-last needs k"),
    ("claims:\n  c: {agent: gru, above: 0, metric: smin, cue: moon}", 6, "over all cues"),
    ("  x: {memory: none, encoder: impala}", 5, "(height, width, channels)"),
    ("  x: {memory: none, encoder: impla}", 5, "Did you mean 'impala'?"),
    ("analyses:\n  a: {do: top-k, sites: [featurs]}", 6, "Did you mean 'features'?"),
    ("claims:\n  c: {agent: gru, above: 95}", 6, "for 95% write 0.95"),
    ("claims:\n  c: {agent: gru, above: 0, cue: mon}", 6, "Did you mean 'moon'?"),
    ("  x: {load: runs/*.zip}", 5, "no file matches 'runs/*.zip'"),
    ("  x: {load: config/config.yaml}", 5, "of no kind that lesion knows"),
    ("  ../x: {memory: gru}", 5, "cannot be a name"),
    ("\tx: 1", 5, "Indent with spaces"),
    ("conditions:\n  a: {do: rest, at: 1}", 6, "Did you mean 'reset'?"),
    ("conditions:\n  a: {do: reset}", 6, "say when to edit"),
    ("conditions:\n  a: {do: reset, at: decison}", 6, "Did you mean 'decision'?"),
    ("conditions:\n  a: {do: reset, at: 1, every: 2}", 6, "only one of at and every"),
    ("conditions:\n  a: {do: noise, at: 1, sigm: 1}", 6, "Did you mean 'sigma'?"),
    ("conditions:\n  a: {do: noise, at: 1, sigma: [1, -1]}", 6, "greater than or equal to 0"),
    ("conditions:\n  a: {do: patch, at: 1, donor: twim}", 6, "Did you mean 'twin'?"),
    ("conditions:\n  a: {do: reset, at: 1, site: stat}", 6, "Did you mean 'state'?"),
    ("conditions:\n  a: {do: reset, at: 1, agents: none}", 6, "'none' cannot take this"),
    ("conditions:\n  a: {task: {delay: [3, 0]}}", 6, "conditions.a.task.delay"),
    ("conditions:\n  control: {do: reset, at: 1}", 6, "reserved"),
    ("claims:\n  c: {agent: gur, above: 0}", 6, "unknown agent 'gur'. Did you mean 'gru'?"),
    ("claims:\n  c: {agent: gru}", 6, "needs a threshold"),
    (RESET + "agent: gru, condition: rest}", 8, "Did you mean 'reset'?"),
    (RESET + "agent: none, condition: reset}", 8, "does not apply to 'none'"),
    (RESET + "agent: gru, metric: succes}", 8, "Did you mean 'success'?"),
    (RESET + "agent: gru, condition: reset, where: {at: 3}}", 8, "Valid: 2, 4."),
    ("presets:\n  full:\n    training: {step: 1}", 7, "presets.full.training.step: unknown key"),
]


@pytest.mark.parametrize(("text", "line", "cause"), MISTAKES)
def test_a_mistake_is_located(here, text, line, cause):
    write_project(here, it=BASE + text)
    with pytest.raises(LesionError) as caught:
        Plan({})
    assert str(caught.value).startswith(f"config/studies/it.yaml:{line}: ")
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ("{id: lesion/Sael-v0}", "Did you mean 'lesion/Seal-v0'?"),
        ("{id: lesion/Seal-v0, options: {dealy: 3}}", "task.options.dealy: unknown key"),
        ("{id: nowhere:Thing}", "module 'nowhere' failed to import"),
        ("{id: hallway:Halway}", "Did you mean 'Hallway'?"),
        ("{id: hallway:Hallway, options: {size: 3}}", "unexpected keyword argument 'size'"),
        ("{id: lesion/Cheese-v0, options: {region: 1, mouse: [6, 6]}}", "has no open cell"),
        ("{id: hallway:Hallway, options: {leak: mask, cues: 0}}", "could not be made"),
        ("{id: lesion/Seal-v0, options: {delay: 2e9}}", "the limit is 100,000"),
    ],
)
def test_a_wrong_task_is_refused(here, task, cause):
    write_project(here, it=f"agents: {{gru: {{memory: gru}}}}\ntask: {task}")
    with pytest.raises(LesionError, match=r"it.yaml:2: task") as caught:
        Plan({})
    assert cause in str(caught.value)


def test_unknown_preset_and_study(here):
    write_project(here, preset="quik", seal=BASE)
    with pytest.raises(LesionError, match=r"config/config.yaml:1: .*Did you mean 'quick'"):
        Plan({})
    with pytest.raises(LesionError, match=r"studies, on the command line: .*Did you mean 'seal'"):
        Plan({"preset": "quick", "studies": "sael"})


def test_check_lists_the_work_and_looks_at_every_preset(here):
    write_project(here, it=BASE)
    result = CliRunner().invoke(app, ["check"])
    assert result.exit_code == 0
    assert "6 train" in result.output
    write_project(here, it=BASE + "presets:\n  paper:\n    agents: {gru: {layer: 2}}")
    result = CliRunner().invoke(app, ["check"])
    assert result.exit_code == 2
    assert "it.yaml:7: presets.paper.agents.gru.layer" in result.output


@pytest.mark.parametrize(
    ("folder", "cause"), [("results/a", "load a copy"), ("old", "several checkpoints of one run")]
)
def test_checkpoints_that_are_no_independent_runs_are_refused(here, folder, cause):
    write_project(here, it=BASE + f"  x: {{load: {folder}/*}}")
    (here / folder).mkdir(parents=True)
    for step in (0, 9):
        (here / folder / f"step-{step}.safetensors").touch()
    with pytest.raises(LesionError, match=cause):
        Plan({})


def test_a_short_window_gets_a_warning(here):
    write_project(here, it=BASE + "  x: {memory: transformer, window: 32}")
    warning = "it.yaml:5: agents.x.window: a window of 32 steps is too short to hold the cue"
    assert warning in CliRunner().invoke(app, ["check"]).output
    write_project(here, it=BASE + "  x: {memory: transformer, window: 33}")
    assert "warning" not in CliRunner().invoke(app, ["check"]).output


def test_planning_imports_torch_only_for_an_agent_that_is_trained_here(here):
    task = "task: {id: CartPole-v1}\n"
    code = "import sys, lesion.pipeline.plan as p; p.Plan({}); print('torch' in sys.modules)"
    write_project(
        here, it=task + "agents: {it: {adapter: lesion.agents.random_policy:RandomPolicy}}"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_the_committed_schema_is_current_and_judges_studies():
    schema = json.loads((ROOT / "docs/study.schema.json").read_text())
    assert schema == study_schema()
    for path in (ROOT / "config/studies").glob("*.yaml"):
        jsonschema.validate(read_document(path).data, schema)
    with pytest.raises(jsonschema.ValidationError, match="widht"):
        agents = {"gru": {"memory": "gru", "widht": 8}}
        jsonschema.validate({"task": {"id": "x"}, "agents": agents}, schema)
