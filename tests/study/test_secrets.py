import json
import os
from pathlib import Path

import pytest
from builders import pdf_text, read, run_steps, write_project

from lesion.errors import LesionError
from lesion.pipeline.engine.tracing import UsageRecorder
from lesion.pipeline.engine.usage import Hashes, changed_uses
from lesion.pipeline.plan import Plan
from lesion.study.secrets import hide_in_study, resolve

CODE = """
import gymnasium, handmade, lesion
from hallway import Hallway
from lesion.agents.memories.options import Gru

class Remote(Hallway):
    def __init__(self, url, login):
        assert (url, login) == ("db://me:first-s3cret@host/levels", {"Password": 24681357})
        super().__init__()

class Logged(gymnasium.Wrapper):
    def __init__(self, env, wandbApiKey):
        assert wandbApiKey == "second-s3cret"
        super().__init__(env)

class Pretrained(Gru):
    hf_token: str

    def build(self, width, actions):
        assert self.hf_token == "third-s3cret"
        return super().build(width, actions)

def build(header):
    assert header == "Key fourth-s3cret"
    return handmade.uses_hint()

def refuse(token):
    raise ValueError(f"{token!r} has expired")
"""
STUDY = """
task:
  id: remote:Remote
  options: {url: "db://me:first-s3cret@host/levels", login: {Password: 24681357}}
  wrappers: [{remote:Logged: {wandbApiKey: second-s3cret}}]
splits: {train: [0, 50], validation: [100, 110], test: [200, 210]}
seeds: 1
training: {steps: 16, episodes: 4, checkpoints: 1}
agents:
  ours: {memory: remote:Pretrained, width: 4, hf_token: third-s3cret}
  theirs: {adapter: remote:build, options: {header: "Key ${env:FOURTH}"}}
conditions: {}
analyses: {}
"""
AGENT = "agents: {it: {memory: none}}\n"


@pytest.fixture(autouse=True)
def own_environment(here, monkeypatch):
    monkeypatch.setattr(os, "environ", {**os.environ, "FOURTH": "fourth-s3cret"})
    Path("remote.py").write_text(CODE)


@pytest.mark.slow
def test_the_code_gets_each_secret_and_no_file_does():
    folder = run_steps(STUDY, until="pdf")
    assert set(read(folder, "estimates")["agent"]) == {"ours", "theirs"}
    files = [path for top in ("results", "reports") for path in Path(top).rglob("*.*")]
    contents = [pdf_text().encode(), *(path.read_bytes() for path in files if path.is_file())]
    assert not [one for one in contents if b"s3cret" in one or b"24681357" in one]
    assert "${env:FOURTH}" in pdf_text() and "<hidden>" in pdf_text()


def test_an_error_that_quotes_a_secret_does_not_show_it():
    write_project(Path(), it="task: {id: remote:refuse, options: {token: fifth\\s3cret}}\n" + AGENT)
    with pytest.raises(LesionError, match="'<hidden>' has expired"):
        Plan({})


def test_an_unset_variable_is_named_with_its_line():
    write_project(Path(), it=AGENT + "task: {id: remote:refuse, options: {token: '${env:UNSET}'}}")
    with pytest.raises(LesionError, match=r"it.yaml:2: task.options: .* UNSET is not set"):
        Plan({})


@pytest.mark.parametrize(
    "options",
    [
        {"ACCESS_TOKEN": "abcdefgh"},
        {"password_db": "hunter2"},
        {"apikeys": ["abcdefgh"]},
        {"arguments": ["--password", "hunter2"]},
        {"headers": ["X-Api-Key: abcdefgh"]},
        {"remote": "https://abcdefgh@host/levels"},
        {"dsn": "bob:hunter2@db"},
        {"db-passwd": "0042"},
        {"openai_key": "a1b2c3d4e5f6g7h8i9"},
        {"headers": {"Authorization": "Basic abcdef"}},
        {"credentials": ["someone", "hunter2"]},
        {"server": "https://host/levels?token=abcdef123"},
        {"account": "hf_abcdefghijklmnopqrst"},
    ],
)
def test_a_secret_is_hidden_wherever_options_stand(options):
    study = {
        "variants": {"far": {"task": options}},
        "conditions": {"moved": {"task": options}},
        "presets": {"full": {"training": {"curriculum": [{"task": options}]}}},
    }
    hidden = hide_in_study(study)
    assert json.dumps(next(iter(options.values()))) not in json.dumps(hidden)
    assert resolve(hidden) == study


def test_ordinary_settings_stay_readable():
    options = {"key": "yellow", "obs_key": "image", "pad_token": "<pad>", "password_length": 1000}
    study = {
        "task": {"id": "token:Room", "options": options, "parts": {"token": "10:20"}},
        "agents": {"secret": {"load": "runs/key=123456/*.zip"}},
        "claims": {"password": {"says": "it keeps the key=yellow", "agent": "secret"}},
    }
    assert hide_in_study(study) == study


def test_another_value_gives_other_settings():
    one, other = (
        hide_in_study({"task": {"options": {"secret": word}}}) for word in ("left", "right")
    )
    assert one != other


@pytest.mark.parametrize(
    ("option", "old", "new", "counts"),
    [
        ("url", "db://me:first@host/easy", "db://me:first@host/hard", True),
        ("url", "db://me:first@host/easy", "db://me:second@host/easy", False),
        ("api_key", "first-value", "second-value", False),
        ("start_token", "1000", "2000", True),
    ],
)
def test_a_variable_is_a_cause_but_for_its_secret(option, old, new, counts):
    os.environ["VALUE"], recorder = old, UsageRecorder()
    with recorder.recording({"options": {option: "${env:VALUE}"}}):
        pass
    used = recorder.uses()
    os.environ["VALUE"] = new
    assert changed_uses(used._replace(code={}), Hashes(), [], False) == ["env:VALUE"] * counts
