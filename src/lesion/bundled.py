"""Where lesion's files lie, and whose any other file is.

A wheel carries the workflow, profiles and studies inside the package. In a checkout they lie at
its root.
"""

import os
import sysconfig
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parent
ROOT = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parents[1]
WORKFLOW = str(ROOT / "workflow" / "lesion.smk")
RULES = ROOT / "workflow" / "rules"
_PYTHONS = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "scripts"))


@cache
def is_library(file: str) -> bool:
    """Whether it is Python's own, or installed in any environment."""
    installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    return file.startswith(_PYTHONS) or bool(installed)


def is_users(file: str) -> bool:
    """Whether it is code of neither a library nor lesion. A notebook's cell counts too."""
    built_in = file.startswith(("<frozen", "<none", "<string")) or file.endswith((".pyx", ".pxd"))
    return not (built_in or is_library(file) or file.startswith(f"{PACKAGE}{os.sep}"))
