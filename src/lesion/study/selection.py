"""The `selection` section."""

from typing import Annotated, Literal

from lesion.study.fields import ONE_OR_MORE, Settings


class Selection(Settings):
    by: Annotated[list[Literal["smin", "success", "return"]], ONE_OR_MORE] = ["smin", "return"]
    """Validation scores to maximise, in order; the latest checkpoint wins a tie."""
