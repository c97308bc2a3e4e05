"""Where lesion's files lie, and whether any other file is a library's or the user's.

A wheel carries the workflow, profiles and studies inside the package. In a checkout they lie at its
root.
"""

import os
import sysconfig
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parent  # the folder of the Python package
ROOT = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parents[1]
WORKFLOW = str(ROOT / "workflow" / "lesion.smk")
RULES = ROOT / "workflow" / "rules"
_PYTHON_FOLDERS = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "scripts"))


@cache
def is_library(file: str) -> bool:
    """Whether the file belongs to Python itself, or to a package installed in any environment."""
    installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    return file.startswith(_PYTHON_FOLDERS) or bool(installed)


@cache
def is_users(file: str) -> bool:
    """Whether the file is the user's code: neither a library's nor lesion's. A notebook's cell
    counts too."""
    built_in = file.startswith(("<frozen", "<none", "<string")) or file.endswith((".pyx", ".pxd"))
    return not (built_in or is_library(file) or file.startswith(f"{PACKAGE}{os.sep}"))
