"""Keeps passwords and tokens out of all that lesion writes.

A study holds only references to them. The user writes `${env:NAME}`. A secret that is written out
in an option becomes `<hidden 1a2b3c4d>` as the file is read, and travels to the jobs in an
environment variable. A reference is resolved only where an option is handed to the user's code.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from lesion.errors import SECRETS, Keys, LesionError

_VARIABLE = re.compile(r"\$\{env:(\w+)\}")
_HIDDEN = re.compile(r"<hidden ([0-9a-f]{8})>")
_SECRET_NAME = re.compile(
    r"(pass(word|wd|phrase|code)|\bpass|\bpwd|\bpw|secret|token|credentials?|\bauth|authori[sz]ation"
    r"|cookie|(api|access|private|secret|licen[cs]e|auth|client|app|subscription) ?key)( ?\d+)?$"
)
_SECRET_VALUE = re.compile(
    r"://[^/\s]*:[^/\s]+@"  # a URL with a password
    r"|(?i:(password|pwd|token|secret|key|sig|signature)=\S{6}|\bbearer \S{6})"
    r"|^(sk-|hf_|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA|eyJ)[\w.-]{12,}$|PRIVATE KEY-----"
)
_RANDOM_TEXT = re.compile(r"(?=.*\d)[\w+/=-]{16,}")
_SHORTEST_SECRET = 4
_NO_OPTIONS = {"id", "labels", "parts", "load", "normalize", "adapter", "inputs", "says", "note"}
_WITH_NAMED_ENTRIES = ("variants", "agents", "conditions", "analyses", "claims", "published")


def hide_in_study(study: dict[str, Any]) -> dict[str, Any]:
    """The data of a study file, with a reference in place of each secret among its options."""
    hidden = dict(study)
    for section, content in study.items():
        if section in ("task", "training"):
            hidden[section] = hide(content)
        elif section in _WITH_NAMED_ENTRIES and isinstance(content, dict):
            hidden[section] = {name: hide(entry) for name, entry in content.items()}
        elif section == "presets" and isinstance(content, dict):
            hidden[section] = {
                name: hide_in_study(preset) if isinstance(preset, dict) else preset
                for name, preset in content.items()
            }
    return hidden


def hide(value: Any, keys: Keys = ()) -> Any:
    """Settings, with a reference in place of each secret. `keys` lead to them."""
    if keys and keys[-1] in _NO_OPTIONS and "options" not in keys:
        return value
    if isinstance(value, dict):
        return {key: hide(item, (*keys, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [hide(item, keys) for item in value]
    if not _is_secret(value, keys):
        return value
    # The reference follows the value, so that an edit of it makes stale what used it.
    text = json.dumps(value)
    os.environ[f"LESION_HIDDEN_{digest(text)}"] = text
    return f"<hidden {digest(text)}>"


def resolve(value: Any) -> Any:
    """Options as the user's code is to get them, with each reference replaced by its value."""
    if isinstance(value, dict):
        return {key: resolve(item) for key, item in value.items()}
    if isinstance(value, list):
        return [resolve(item) for item in value]
    if not isinstance(value, str):
        return value
    if hidden := _HIDDEN.fullmatch(value):
        value = json.loads(_variable(f"LESION_HIDDEN_{hidden[1]}"))
        if not isinstance(value, str):
            return _noted(value)
        _noted(value)
    return _VARIABLE.sub(lambda match: _noted(_variable(match[1])), value)


def variables_in(value: Any, keys: Keys = ()) -> Iterator[tuple[str, bool]]:
    """Each environment variable that settings refer to, and whether it holds a secret."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from variables_in(item, (*keys, key))
    elif isinstance(value, list):
        for item in value:
            yield from variables_in(item, keys)
    elif isinstance(value, str):
        for name in _VARIABLE.findall(value):
            yield name, _is_secret(os.environ.get(name, ""), (*keys, name))


@cache
def digest(text: str) -> str:
    """Short, and slow to compute, so that it tells two values apart but gives neither away."""
    return hashlib.scrypt(text.encode(), salt=b"lesion", n=2**12, r=8, p=1, dklen=4).hex()


def _is_secret(value: Any, keys: Keys) -> bool:
    if type(value) not in (str, int) or len(str(value)) < _SHORTEST_SECRET:
        return False
    text = str(value)
    if _HIDDEN.fullmatch(text):
        return False
    names = [_words(str(key)) for key in keys]
    if any(map(_SECRET_NAME.search, names)):
        return not _VARIABLE.fullmatch(text)
    if names and names[-1].endswith("key") and _RANDOM_TEXT.fullmatch(text):
        return True
    return bool(_SECRET_VALUE.search(_VARIABLE.sub("", text)))


def _words(name: str) -> str:
    """`apiKey`, `API_KEY` and `api-key` all give "api key"."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()


def _variable(name: str) -> str:
    if name not in os.environ:
        raise LesionError(f"the environment variable {name} is not set. Run: export {name}=…")
    return os.environ[name]


def _noted(value: Any) -> Any:
    if len(str(value)) >= _SHORTEST_SECRET:
        SECRETS.add(str(value))
    return value
