import hashlib
import os

import pytest

from lesion.errors import LesionError
from lesion.files import content_hash, read_json
from lesion.pipeline.engine.fingerprint import Fingerprints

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


def test_line_endings_count_only_in_binary_files():
    text = b"x" * 7999 + b"\n" + b"a line\n" * 300_000
    assert content_hash(text.replace(b"\n", b"\r\n")) == hashlib.sha256(text).hexdigest()
    assert content_hash(b"\0\r\n") == hashlib.sha256(b"\0\r\n").hexdigest()


def test_an_edit_of_a_large_file_shows_though_its_size_and_time_are_kept(here, monkeypatch):
    monkeypatch.setattr("lesion.pipeline.engine.fingerprint._CLOCK_TICK", 0)
    path, fingerprints = here / "large", Fingerprints()
    path.write_bytes(bytes(2**21))
    first, before = fingerprints.of_data(path), path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(b"\1" * 2**21)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert fingerprints.of_data(path) != first


def test_a_file_from_a_later_version_is_refused(tmp_path):
    (tmp_path / "a.json").write_text('{"format": 99}')
    with pytest.raises(LesionError, match="Upgrade lesion"):
        read_json(tmp_path / "a.json")
