"""Checksums of files that grow."""

import hashlib

import pytest

from junctura.store import files as versions


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def test_a_checksum_goes_on_without_the_file_and_finds_damage_after_a_restart(tmp_path):
    known = versions.checksum([b"known"])
    assert versions.checksum([b" too"], (tmp_path / "gone", 5, known)) == sha256(b"known too")
    (tmp_path / "file").write_bytes(b"cold and more")
    assert versions.checksum([b"er"], (tmp_path / "file", 4, sha256(b"cold"))) == sha256(b"colder")
    with pytest.raises(OSError, match="checksum"):
        versions.checksum([b"er"], (tmp_path / "file", 4, sha256(b"bold")))
