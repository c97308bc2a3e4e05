"""The `comparison` section: how scores on several tasks are put on one scale."""

from typing import Annotated, Any, Literal

from pydantic import PlainValidator, TypeAdapter

from lesion.study.fields import KeyMistake, Number, Settings

RANDOM = "random"
Ends = tuple[Number | Literal["random"], Number]


def _ends(value: Any) -> Ends:
    """Validates `[low, high]`, the two scores that count as 0 and 1."""
    try:
        low, high = TypeAdapter(Ends, config={"allow_inf_nan": False}).validate_python(value)
    except ValueError:
        cause = f"should be [low, high], where low may be `{RANDOM}`, but is {value!r}."
        raise ValueError(cause) from None
    if isinstance(low, float) and low >= high:
        raise ValueError(f"{low:g} is not below {high:g}.")
    return low, high


def _normalisation(value: Any) -> Ends | dict[str, Ends]:
    """Validates `normalize`: one `[low, high]`, or one for each variant."""
    if not isinstance(value, dict):
        return _ends(value)
    by_variant = {}
    for variant, ends in value.items():
        try:
            by_variant[variant] = _ends(ends)
        except ValueError as error:
            raise KeyMistake((variant,), str(error)) from None
    return by_variant


Normalisation = Annotated[Any, PlainValidator(_normalisation, json_schema_input_type=list | dict)]


class Comparison(Settings):
    """How agents are compared over the variants."""

    metric: Literal["success", "return"] | None = None
    """By default success, if every task tells it and nothing is normalised; and else return."""
    normalize: Normalisation | None = None
    """[low, high]: the scores that count as 0 and 1, for all variants or by variant. `random` as
    low is a random policy's. Without this key, returns are not averaged over tasks."""

    def ends(self, variant: str) -> Ends | None:
        """Returns the scores that count as 0 and 1 under a variant, if the study gives any."""
        return self.normalize.get(variant) if isinstance(self.normalize, dict) else self.normalize
