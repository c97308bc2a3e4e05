"""`do: block`"""

from lesion.experiments.interventions.reset import Reset

__all__ = ["Block"]


class Block(Reset):
    """Sets the retrieval to zero, so that the heads read the current features alone."""

    site: str = "retrieval"
