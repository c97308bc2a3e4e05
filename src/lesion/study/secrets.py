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
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import Any

from lesion.errors import SECRETS, Keys, LesionError
from lesion.study.command import split

_VARIABLE = re.compile(r"\$\{env:(\w+)\}")
_HIDDEN = re.compile(r"<hidden ([0-9a-f]{8})>")
# These match a name as `_words` gives it.
_SECRET_WORD = re.compile(r"pass(word|wd|phrase|code)|secret|credential|authori[sz]ation")
_PASSWORD_NAME = re.compile(rf"({_SECRET_WORD.pattern}|\bpass|\bpwd?|\bauth)s?( ?\d+)?$")
_TOKEN_NAME = re.compile(
    r"(token|cookie|(api|access|private|licen[cs]e|auth|client|app|subscription) ?key)s?( ?\d+)?$"
)
# Text that is a secret by its form, whatever its key is called.
_SECRET_PART = re.compile(
    r"(?<=://)[^/\s]+@|^\w+:[^/\s]+@"  # who logs in, in a URL or without its scheme
    r"|(?i:(password|pwd|token|secret|key|sig|signature)=[^\s&;]{6,}|\bbearer \S{6,})"
    r"|^(sk-|hf_|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA|eyJ)[\w.-]{12,}$|PRIVATE KEY-----"
)
_HEADER = re.compile(r"([\w-]+): ")  # the name of an HTTP header, before its value
_RANDOM_TEXT = re.compile(r"(?=.*\d)[\w+/=-]{16,}")
_SHORTEST_SECRET, _SHORTEST_TOKEN = 4, 6  # characters; shorter values are not taken for secrets
# A study's own keys, whose values are never hidden.
_NO_OPTIONS = {
    "id",
    "labels",
    "parts",
    "load",
    "checkpoints",
    "normalize",
    "adapter",
    "inputs",
    "says",
    "note",
}
_WITH_NAMED_ENTRIES = (
    "variants",
    "agents",
    "conditions",
    "analyses",
    "questions",
    "claims",
    "published",
)


def hide_in_study(study: dict[str, Any]) -> dict[str, Any]:
    """Returns the data of a study file, with a reference in place of each secret among its
    options."""
    hidden = dict(study)
    for section, content in study.items():
        if section in ("task", "training"):
            hidden[section] = hide(content)
        elif section in _WITH_NAMED_ENTRIES and isinstance(content, dict):
            entries = (
                map(_with_words, content.values()) if section == "agents" else content.values()
            )
            hidden[section] = dict(zip(content, map(hide, entries), strict=True))
        elif section == "presets" and isinstance(content, dict):
            hidden[section] = {
                name: hide_in_study(preset) if isinstance(preset, dict) else preset
                for name, preset in content.items()
            }
    return hidden


def _with_words(agent: Any) -> Any:
    """Splits an agent's `train` command, so that a flag such as `--api-key` names the next word."""
    with suppress(ValueError, KeyError, TypeError):  # the study's model reports a faulty one
        return {**agent, "train": split(agent["train"])}
    return agent


def hide(value: Any, keys: Keys = ()) -> Any:
    """Returns settings with a reference in place of each secret. `keys` lead to these settings."""
    if keys and keys[-1] in _NO_OPTIONS and "options" not in keys:
        return value
    if isinstance(value, dict):
        return {key: hide(item, (*keys, key)) for key, item in value.items()}
    if isinstance(value, list):
        items = []
        for before, item in pairwise([None, *value]):
            is_flag = str(before).startswith("--")  # in a command line, it names the next item
            items.append(hide(item, (*keys, str(before)) if is_flag else keys))
        return items
    if not _is_secret(value, keys):
        return value
    # The reference follows the value, so that an edit of it makes stale what used it.
    text = json.dumps(value)
    os.environ[f"LESION_HIDDEN_{digest(text)}"] = text
    return f"<hidden {digest(text)}>"


def resolve(value: Any) -> Any:
    """Returns options as the user's code is to get them, with each reference replaced by its
    value."""
    if isinstance(value, dict):
        return {key: resolve(item) for key, item in value.items()}
    if isinstance(value, list):
        return [resolve(item) for item in value]
    if not isinstance(value, str):
        return value
    if hidden := _HIDDEN.fullmatch(value):
        value = _kept_from_messages(json.loads(_variable(f"LESION_HIDDEN_{hidden[1]}")))
        if not isinstance(value, str):
            return value
    return _VARIABLE.sub(lambda match: _kept_from_messages(_variable(match[1])), value)


def variables_in(value: Any, keys: Keys = ()) -> Iterator[tuple[str, bool]]:
    """Yields each environment variable that settings refer to, and whether it is named like a
    secret."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from variables_in(item, (*keys, key))
    elif isinstance(value, list):
        for item in value:
            yield from variables_in(item, keys)
    elif isinstance(value, str):
        for name in _VARIABLE.findall(value):
            yield name, _is_named_as_secret(os.environ.get(name, ""), (*keys, name))


def without_secrets(text: str) -> str:
    """Returns a URL or the like without its password or token."""
    return _SECRET_PART.sub("", text)


def without_digests(text: str) -> str:
    """Shortens each reference to `<hidden>`. In a report, its digest would let a reader try guesses
    of a weak password."""
    return _HIDDEN.sub("<hidden>", text)


@cache
def digest(text: str) -> str:
    """Returns a short hash that tells two values apart. It is slow to compute, which slows
    guessing."""
    return hashlib.scrypt(text.encode(), salt=b"lesion", n=2**12, r=8, p=1, dklen=4).hex()


def _is_secret(value: Any, keys: Keys) -> bool:
    """Whether a value is a secret that is written out, going by its keys or by its form."""
    text = str(value)
    if type(value) not in (str, int) or _HIDDEN.fullmatch(text) or _VARIABLE.fullmatch(text):
        return False
    header = _HEADER.match(text)
    if _is_named_as_secret(value, (*keys, header[1]) if header else keys):
        return True
    return bool(_SECRET_PART.search(_VARIABLE.sub(" ", text)))


def _is_named_as_secret(value: str | int, keys: Keys) -> bool:
    """Whether one of the keys that lead to the value says so, and the value could be one."""
    text = str(value)
    for name in (_words(str(key)) for key in keys):
        # A number under `password_length` is no secret.
        has_word = isinstance(value, str) and _SECRET_WORD.search(name)
        if len(text) >= _SHORTEST_SECRET and (has_word or _PASSWORD_NAME.search(name)):
            return True
        if len(text) >= _SHORTEST_TOKEN and _TOKEN_NAME.search(name):
            return True
        if name.endswith("key") and _RANDOM_TEXT.fullmatch(text):
            return True
    return False


def _words(name: str) -> str:
    """Splits a name into words: `apiKey`, `API_KEY` and `api-key` all give "api key"."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()


def _variable(name: str) -> str:
    if name not in os.environ:
        raise LesionError(f"the environment variable {name} is not set. Run: export {name}=…")
    return os.environ[name]


def _kept_from_messages(value: Any) -> Any:
    """Returns the value, after adding it to the secrets that are cut out of error messages."""
    if len(str(value)) >= _SHORTEST_SECRET:
        SECRETS.update([str(value), repr(str(value))[1:-1], json.dumps(str(value))[1:-1]])
    return value
