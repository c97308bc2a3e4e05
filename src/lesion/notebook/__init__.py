"""`lesion.examine`: the workflow's own steps, run in this process on live objects."""

from lesion.notebook.examination import Examination
from lesion.notebook.live import examine

__all__ = ["Examination", "examine"]
