from pathlib import Path

import pytest
from builders import ROOT
from hypothesis import given
from hypothesis import strategies as st

from lesion.errors import LesionError
from lesion.study.conditions import Condition, label, levels
from lesion.study.file import StudyFile

BASE = "task: {id: lesion/Seal-v0}\nagents:\n  gru: {memory: gru}\n"


def load(folder, text, preset="quick", encoding="utf-8"):
    path = Path(folder, "study.yaml")
    path.write_bytes(text.encode(encoding))
    return StudyFile(path).study(preset)


def test_only_task_and_agents_are_required(tmp_path):
    study = load(tmp_path, BASE)
    assert study.seeds == [0, 1, 2]
    assert len(range(*study.splits.test)) == 1000


@pytest.mark.parametrize(
    ("written", "key", "value"),
    [
        ("1e-3", "learning_rate", 0.001),
        ("'1e-3'", "learning_rate", 0.001),
        ("100_000", "steps", 100_000),
        ("1e5", "steps", 100_000),
        ("'1e5'", "steps", 100_000),
        ("'500'", "steps", 500),
    ],
)
def test_numbers_as_people_type_them(tmp_path, written, key, value):
    assert getattr(load(tmp_path, f"{BASE}training: {{{key}: {written}}}").training, key) == value


@pytest.mark.parametrize("name", ["no", "null", "true", "1e3", "010"])
def test_a_name_stays_as_it_was_typed(tmp_path, name):
    assert list(load(tmp_path, f"{BASE}  {name}: {{memory: none}}").agents) == ["gru", name]


def test_a_key_given_twice_names_both_lines(tmp_path):
    with pytest.raises(LesionError, match=r"study.yaml:5: 'gru' is given twice: lines 3 and 5"):
        load(tmp_path, BASE + "  lstm: {memory: lstm}\n  gru: {memory: none}")


def test_a_percentage_may_have_a_space(tmp_path):
    study = load(tmp_path, BASE + "conditions:\n  a: {do: reset, at: 50 %}")
    assert study.conditions["a"].at == ["50%"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_encodings_and_windows_line_ends(tmp_path, encoding):
    text = BASE + "title: Décor\n"
    assert load(tmp_path, text.replace("\n", "\r\n"), encoding=encoding) == load(tmp_path, text)


def test_merge_keys(tmp_path):
    study = load(tmp_path, BASE + "  a: &a {memory: gru, width: 8}\n  b: {<<: *a, memory: lstm}")
    assert (study.agents["b"].memory, study.agents["b"].width) == ("lstm", 8)


def test_exploding_aliases_are_refused(tmp_path):
    lines = ["a0: &a0 [x, x, x, x]"] + [
        f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}x]" for i in range(1, 12)
    ]
    with pytest.raises(LesionError, match="aliases expanded"):
        load(tmp_path, "\n".join(lines))


def test_a_preset_merges_and_null_removes(tmp_path):
    text = BASE + "  lstm: {memory: lstm}\ntraining: {epochs: 7}\n"
    text += "presets:\n  mine: {training: {steps: 5}, agents: {lstm: null}}"
    study = load(tmp_path, text, "mine")
    assert (study.training.epochs, study.training.steps, list(study.agents)) == (7, 5, ["gru"])


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted((ROOT / "config/studies").glob("*.yaml")), ids=str)
def test_final_presets_share_no_run_or_test_episode_with_the_others(path):
    presets = StudyFile(path).presets
    for final in ("full", "paper"):
        assert len(presets[final].seeds) >= 4
        for trial in ("smoke", "quick"):
            assert not set(presets[final].seeds) & set(presets[trial].seeds)
            for _, used in presets[trial].splits:
                assert not set(range(*presets[final].splits.test)) & set(range(*used))


def test_variants_multiply_the_agents(tmp_path):
    study = load(
        tmp_path, BASE + "variants:\n  near: {task: {delay: 2}}\n  far: {task: {delay: 9}}"
    )
    options = {name: subject.task.options for name, subject in study.subjects().items()}
    assert options == {"gru.near": {"delay": 2}, "gru.far": {"delay": 9}}


def test_every_list_of_a_condition_is_a_sweep():
    condition = Condition.parse(
        {"do": "noise", "at": 3, "sigma": [0, 1.0], "task": {"delay": [7, 9]}}
    )
    assert [label(level.swept) for level in levels(condition)] == [
        f"sigma={sigma}, delay={delay}" for sigma in (0, 1) for delay in (7, 9)
    ]


@given(st.integers(0, 2000), st.integers(0, 6), st.text(":{}[],-&*!<%#'\"\n\t 01aeé.", max_size=5))
def test_any_damage_gives_a_study_or_our_own_error(tmp_path_factory, place, cut, junk):
    text = (ROOT / "config/studies/seal.yaml").read_text(encoding="utf-8")[900:]
    text = text[text.index("task:") :]
    try:
        study = load(tmp_path_factory.mktemp("s"), text[:place] + junk + text[place + cut :])
    except LesionError as error:
        assert "study.yaml:" in str(error)
    else:
        assert study.agents
