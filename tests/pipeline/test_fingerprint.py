import pytest

from lesion.errors import LesionError
from lesion.files import read_json
from lesion.pipeline.fingerprint import Fingerprints

CODE = "def g(a):\n    return a + 1\n"


@pytest.fixture
def fingerprint(here):
    def of(text):
        (here / "mine.py").write_text(text)
        return Fingerprints().of(here / "mine.py")

    return of


def test_comments_docstrings_and_layout_do_not_count(fingerprint):
    spread = '''"""Doc."""\n\ndef g(a):  # why\n  "Doc."\n  return (a\n +1)\n'''
    assert fingerprint(spread) == fingerprint(CODE)


@pytest.mark.parametrize("body", ["a + 2", "a + 1.0", "a + True", "a - 1", "1 + a", "a +"])
def test_code_counts(fingerprint, body):
    assert fingerprint(CODE.replace("a + 1", body)) != fingerprint(CODE)


def test_a_file_from_a_later_version_is_refused(tmp_path):
    (tmp_path / "a.json").write_text('{"format": 99}')
    with pytest.raises(LesionError, match="Upgrade lesion"):
        read_json(tmp_path / "a.json")
