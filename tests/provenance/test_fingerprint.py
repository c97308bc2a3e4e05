import pytest

from lesion.errors import LesionError
from lesion.parts import extend_import_path
from lesion.provenance.files import read_json
from lesion.provenance.fingerprint import Fingerprints

FILES = {
    "mine/__init__.py": "",
    "mine/main.py": "import numpy\nfrom . import helper\ndef f():\n    from loose.deep import x\n",
    "mine/helper.py": "def g(a):\n    return a + 1\n",
    "mine/unused.py": "",
    "loose/deep.py": "x = 1\n",
}


@pytest.fixture
def hashes(here):
    def fingerprint(**edits):
        for name, text in {**FILES, **{f"mine/{k}.py": v for k, v in edits.items()}}.items():
            (here / name).parent.mkdir(exist_ok=True)
            (here / name).write_text(text)
        extend_import_path(["."])
        return {name: source.tree_hash for name, source in Fingerprints().of(["mine.main"]).items()}

    return fingerprint


def test_it_follows_imports_but_not_into_libraries(hashes):
    assert set(hashes()) == {"mine", "mine.main", "mine.helper", "loose.deep"}
    assert Fingerprints().libraries(["mine.main"]) == ["numpy"]


def test_comments_docstrings_and_layout_do_not_count(hashes):
    assert (
        hashes(helper='"""Doc."""\n\ndef g(a):  # why\n  "Doc."\n  return (a\n +1)\n') == hashes()
    )


@pytest.mark.parametrize("body", ["a + 2", "a + 1.0", "a + True", "a - 1", "1 + a"])
def test_code_counts(hashes, body):
    assert (
        hashes(helper=f"def g(a):\n    return {body}\n")["mine.helper"] != hashes()["mine.helper"]
    )


def test_a_syntax_error_is_named(hashes):
    with pytest.raises(LesionError, match=r"helper.py:1"):
        hashes(helper="def g(:")


def test_a_file_from_a_later_version_is_refused(tmp_path):
    (tmp_path / "a.json").write_text('{"format": 99}')
    with pytest.raises(LesionError, match="Upgrade lesion"):
        read_json(tmp_path / "a.json")
