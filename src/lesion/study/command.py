"""An agent's `train`: the command that runs a user's own trainer, with its placeholders.

No shell runs it. It is split into words before any value is put in, so a value stays one argument.
"""

import re
import shlex
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from lesion.study.conditions import spell

SEED, OUT = "seed", "out"
TRAIN_RANGE = ("train_start", "train_stop")
# `{{name}}` is the text `{name}`, and `${name}` is left to a shell that the command may start.
_PLACEHOLDER = re.compile(r"\{(\{[A-Za-z_][\w.-]*\})\}|(?<!\$)\{([A-Za-z_][\w.-]*)\}")
_SHELL_OPERATOR = re.compile(r"&&?|\|\|?|;|\d?[<>]>?(&\d)?|&>")


def split(command: Any) -> Any:
    """Returns a command's words, as a shell would find them. A list holds the words already."""
    if isinstance(command, list):
        return [word if isinstance(word, dict) else spell(word) for word in command]
    if not isinstance(command, str):
        return command
    try:
        return shlex.split(command.replace("\\\n", " "))
    except ValueError as error:
        raise ValueError(f"cannot be split into words: {str(error).lower()}.") from None


def _checked(words: list[str]) -> list[str]:
    for word in filter(_SHELL_OPERATOR.fullmatch, words):
        raise ValueError(f"no shell runs this, so '{word}' would not work. Put it in a script.")
    if SEED not in placeholders(words):
        raise ValueError("say where the run's seed goes, as in --seed {seed}.")
    if OUT not in placeholders(words):
        raise ValueError("say where the folder for its checkpoints goes, as in --out {out}.")
    return words


Command = Annotated[
    list[str],
    Field(min_length=1),
    AfterValidator(_checked),
    BeforeValidator(split, json_schema_input_type=str | list[str | float]),
]


def placeholders(words: list[str]) -> list[str]:
    """Returns the names that stand in braces."""
    return [match[2] for word in words for match in _PLACEHOLDER.finditer(word) if match[2]]


def filled(words: list[str], values: Mapping[str, Any]) -> list[str]:
    """Returns the words with each placeholder replaced by its value."""

    def text(match: re.Match[str]) -> str:
        value = match[1] or values[match[2]]
        return value if isinstance(value, str) else spell(value)

    return [_PLACEHOLDER.sub(text, word) for word in words]
