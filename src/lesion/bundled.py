"""The files that come with lesion but are not Python: the workflow, profiles and studies.

A wheel carries them inside the package. In a checkout they lie at its root.
"""

from pathlib import Path

_PACKAGE = Path(__file__).parent
ROOT = _PACKAGE / "project" if (_PACKAGE / "project").is_dir() else _PACKAGE.parents[1]
WORKFLOW = str(ROOT / "workflow" / "lesion.smk")
