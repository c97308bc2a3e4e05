"""Errors meant for users: shown as one message, with no traceback."""

import difflib
from collections.abc import Iterable

Keys = tuple[str | int, ...]


class LesionError(Exception):
    """Something the user can put right."""


class SettingError(LesionError):
    """A mistake at `keys` in a study; whoever has the file adds its name and line."""

    def __init__(self, keys: Keys, cause: str) -> None:
        super().__init__(f"{dotted(keys)}: {cause}" if keys else cause)
        self.keys = keys
        self.cause = cause


def dotted(keys: Keys) -> str:
    return ".".join(map(str, keys))


def unknown(kind: str, name: object, valid: Iterable[object]) -> str:
    """Say that `name` is not a `kind`, with the nearest spelling and all the choices."""
    choices = {str(choice).lower(): str(choice) for choice in valid}
    if not choices:
        return f"unknown {kind} '{name}'; there is none to choose from."
    nearest = difflib.get_close_matches(str(name).lower(), choices, n=1, cutoff=0.5)
    hint = f" Did you mean '{choices[nearest[0]]}'?" if nearest else ""
    return f"unknown {kind} '{name}'.{hint} Valid: {', '.join(choices.values())}."
