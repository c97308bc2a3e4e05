"""The base of every settings model, and the value types they share."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from lesion.errors import Keys, LesionError, SettingError, unknown

_EXPECTED = {"model_type": "a mapping", "dict_type": "a mapping", "list_type": "a list"}


class Settings(pydantic.BaseModel):
    """Immutable settings that refuse unknown keys. Its pydantic fields are the keys."""

    model_config = pydantic.ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict) and cls.model_config["extra"] == "forbid":
            for key in data:
                if key not in cls.model_fields:
                    raise KeyMistake((key,), unknown("key", key, cls.model_fields))
        return data

    @classmethod
    def parse(cls, data: Any) -> Self:
        """Validates `data`, and raises the first mistake as a SettingError."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise _first_mistake(error) from None


class PartSettings(Settings):
    """Settings that name a part. The keys they do not know are that part's options."""

    model_config = pydantic.ConfigDict(extra="allow")

    def part_options(self, part: type[Settings]) -> "Options":
        """Returns the keys that are meant for the part, and raises for one that it does not
        have."""
        options = dict(self.model_extra or {})
        for key in options:
            if key not in part.model_fields:
                valid = [*part.model_fields, *type(self).model_fields]
                raise SettingError((key,), unknown("key", key, valid))
        return options

    def refuse_part_options(self) -> None:
        """Raises for any further key. A validator calls this where the entry names no part."""
        if self.model_extra:
            key = next(iter(self.model_extra))
            raise KeyMistake((key,), unknown("key", key, type(self).model_fields))


class KeyMistake(ValueError):
    """Raised in a validator to blame a key below the model being validated."""

    def __init__(self, keys: Keys, cause: str) -> None:
        super().__init__(cause)
        self.keys = keys


@contextmanager
def blame(*keys: str | int) -> Iterator[None]:
    """Attributes the errors raised inside to the setting at `keys`."""
    try:
        yield
    except SettingError as error:
        raise SettingError((*keys, *error.keys), error.cause) from None
    except LesionError as error:
        raise SettingError(keys, str(error)) from None


@contextmanager
def mistakes_at(*keys: str | int) -> Iterator[None]:
    """Attributes a SettingError to the setting at `keys`. It is `blame` for use in a validator."""
    try:
        yield
    except SettingError as error:
        raise KeyMistake((*keys, *error.keys), error.cause) from None


def _first_mistake(failure: ValidationError) -> SettingError:
    """Puts pydantic's first error into lesion's words."""
    error = failure.errors()[0]
    keys = tuple(key for key in error["loc"] if key != "[key]")
    context = error.get("ctx", {})
    if "error" in context:
        return SettingError((*keys, *getattr(context["error"], "keys", ())), str(context["error"]))
    if error["type"] == "missing":
        return SettingError(keys, "this is required, and missing.")
    if error["type"] == "literal_error":
        choices = [word.strip("'") for word in re.split(", | or ", context["expected"])]
        return SettingError(keys, unknown("value", error["input"], choices))
    expected = _EXPECTED.get(error["type"])
    message = f"should be {expected}" if expected else error["msg"].removeprefix("Input ")
    given = "empty" if error["input"] is None else f"{error['input']!r:.60}"
    return SettingError(keys, f"{message[0].lower()}{message[1:]}, but is {given}.")


def _number(value: Any) -> Any:
    """Refuses a bool, and reads text such as `1e3` as a number."""
    if isinstance(value, bool):
        raise ValueError(f"should be a number, but is {str(value).lower()}.")
    if isinstance(value, str) and re.fullmatch(r"\s*\d+(\.\d*)?[eE][+-]?\d+\s*", value):
        return float(value)
    return value


def _name(value: str) -> str:
    if not re.fullmatch(r"[^\W_][\w-]{0,63}", value):
        raise ValueError(
            f"'{value}' cannot be a name. Names become folders: use up to 64 letters, "
            "digits, '-' and '_', starting with a letter or digit."
        )
    return value


def _reference(value: str) -> str:
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", value):
        raise ValueError(f"should have the form module:object, but is '{value}'.")
    return value


def _part_name(value: str) -> str:
    return _reference(value) if ":" in value else value.strip().lower()


def as_list(value: Any) -> list[Any]:
    """Returns a list or a tuple as a list, and anything else as a list's only element."""
    return list(value) if isinstance(value, list | tuple) else [value]


_NUMBER = BeforeValidator(_number)
Number = Annotated[float, _NUMBER]
Positive = Annotated[float, Field(gt=0), _NUMBER]
NonNegative = Annotated[float, Field(ge=0), _NUMBER]
Share = Annotated[float, Field(ge=0, le=1), _NUMBER]
Count = Annotated[int, Field(ge=1), _NUMBER]
Index = Annotated[int, Field(ge=0, lt=2**62), _NUMBER]
Name = Annotated[str, AfterValidator(_name)]
Reference = Annotated[str, AfterValidator(_reference)]
PartName = Annotated[str, AfterValidator(_part_name)]
# A list that may be written as its only element.
ONE_OR_MORE = BeforeValidator(as_list, json_schema_input_type=Any)
Counts = Annotated[list[Count], Field(min_length=1), ONE_OR_MORE]
Options = Mapping[str, object]
"""Keyword arguments that a study gives to a task, a part or a user's code."""
