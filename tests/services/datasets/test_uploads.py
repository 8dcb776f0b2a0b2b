"""Uploads with checksums, in pieces, and of files that grow."""

import hashlib
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from junctura.store import files as versions


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


class Target:
    def __init__(self, server):
        self.server, self.dataset = server, server.dataset({})
        self.address = f"/datasets/{self.dataset}"

    def put(self, content, path="files/a.bin", **query):
        return self.server.http.put(f"{self.address}/{path}", content=content, params=query)

    def get(self, path="files/a.bin", **query):
        return self.server.http.get(f"{self.address}/{path}", params=query)

    def uploads(self):
        return {file for file in (self.server.data_dir / "uploads").rglob("*") if file.is_file()}


@pytest.fixture
def target(server):
    return Target(server)


def test_bytes_that_miss_their_checksum_are_not_stored(target):
    assert target.put(b"damaged", sha256=sha256(b"sound")).status_code == 422
    assert target.get("files").json() == []
    target.put(b"sound", sha256=sha256(b"sound").upper()).raise_for_status()
    assert target.put(b" mire", offset=5, sha256=sha256(b"sound more")).status_code == 422
    assert target.get().content == b"sound"


def test_a_growing_file_takes_its_own_size_on_disk_and_keeps_every_version(target):
    content, before = noise(40_000, seed=target.dataset), target.uploads()
    for start in range(0, len(content), 1000):
        stop = start + 1000
        # Those who send the whole file each time cost no more disk.
        offset = start if start % 2000 else 0
        answer = target.put(content[offset:stop], offset=offset, sha256=sha256(content[:stop]))
        assert answer.json()["size_bytes"] == stop
    assert sum(file.stat().st_size for file in target.uploads() - before) == 41_000
    assert target.get().content == content
    assert target.get(sha256=sha256(content[:7000])).content == content[:7000]


def test_appending_may_repeat_but_neither_skips_nor_tells_what_is_stored(target):
    target.put(b"0123")
    query = {"offset": 4, "sha256": sha256(b"01234567")}
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: target.put(b"4567", **query).is_success, range(8)))
    assert target.put(b"9", offset=9).status_code == 409
    for guess in (b"0", b"7", b"x"):
        assert target.put(guess, offset=7).status_code == 409
    assert target.get().content == b"01234567"


def test_what_an_interrupted_append_left_is_never_seen(target):
    before = target.uploads()
    target.put(b"01")
    target.put(b"23", offset=2)
    [growing] = [file for file in target.uploads() - before if file.suffix]
    growing.write_bytes(b"0123 never committed")
    assert target.get().content == b"0123"
    target.put(b"45", offset=4, sha256=sha256(b"012345")).raise_for_status()
    assert growing.read_bytes() == b"012345"


def test_growth_leaves_alone_another_dataset_with_the_same_bytes(server, target):
    other = Target(server)
    for each, more in ((target, b" one way"), (other, b" another")):
        each.put(b"shared")
        each.put(more, offset=6)
    assert (target.get().content, other.get().content) == (b"shared one way", b"shared another")


def test_an_upload_in_pieces_resumes_and_is_verified(server, target):
    content = noise(3000)
    target.put(content[:1000], "uploads/night")
    assert target.put(content[2000:], "uploads/night", offset=2000).status_code == 409
    assert target.get("uploads/night").json() == {"received_bytes": 1000}
    assert Target(server).put(b"", upload="night", sha256=sha256(content[:1000])).status_code == 404
    target.put(content[500:], "uploads/night", offset=500)
    assert target.get("files").json() == []

    for _ in range(2):
        target.put(b"", upload="night", sha256=sha256(content)).raise_for_status()
    assert target.get().content == content

    target.put(b"damaged", "uploads/night")
    assert target.put(b"", "files/b", upload="night", sha256=sha256(b"sound")).status_code == 422
    assert target.get("uploads/night").json() == {"received_bytes": 0}


def test_a_changed_file_must_be_sent_as_a_revision_and_the_earlier_one_is_kept(target):
    first, second = b"count 1\n" + noise(9000), b"count 200\n" + noise(12_000)
    target.put(first)
    assert target.put(second).status_code == 409
    target.put(second, revise=True).raise_for_status()
    assert target.get().content == second
    [replaced] = target.get("files", replaced=True).json()
    assert target.get(sha256=replaced["sha256"]).content == first


def test_a_checksum_goes_on_without_the_file_and_finds_damage_after_a_restart(tmp_path):
    known = versions.checksum([b"known"])
    assert versions.checksum([b" too"], (tmp_path / "gone", 5, known)) == sha256(b"known too")
    (tmp_path / "file").write_bytes(b"cold and more")
    assert versions.checksum([b"er"], (tmp_path / "file", 4, sha256(b"cold"))) == sha256(b"colder")
    with pytest.raises(OSError, match="checksum"):
        versions.checksum([b"er"], (tmp_path / "file", 4, sha256(b"bold")))
