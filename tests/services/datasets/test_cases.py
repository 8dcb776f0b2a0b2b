"""Every reference case of a trace file gives its right count when it is sent as the page does."""

import pytest

from harness.reference_data import shared

# The read options, and the number of rows.
CASES = {
    "settings.tdms": ({"bias_v": 0.1}, 20),
    "milliseconds.tdms": ({"speed_nm_per_s": 50}, 24),
    "cut-in-metadata.tdms": ({}, 18),
    "scaled.h5": ({}, 12),
    "hidden-sheet.xlsx": ({}, 12),
    "nanonis": ({}, 40),
    "comment.lvm": ({"bias_v": 0.1}, 20),
    "sweeps.atf": ({"bias_v": 0.1}, 20),
    "waves.itx": ({}, 20),
    "origin.dat": ({"bias_v": 0.1}, 1),
    "iv-three-columns": ({"unit": "ampere"}, 5),
    # Nine full sweeps, and half of one at either end.
    "steep-iv.txt": ({}, 11),
}


def files_of(name):
    path = shared(f"cases/{name}")
    paths = sorted(path.iterdir()) if path.is_dir() else [path]
    return {each.relative_to(path.parent).as_posix(): each.read_bytes() for each in paths}


@pytest.mark.parametrize("name", CASES)
def test_an_uploaded_case_gives_its_count(shared_server, name):
    server, (options, count) = shared_server("sqlite"), CASES[name]
    reading = server.reading(server.dataset(files_of(name), name=name, read=options))
    assert reading["state"] == "succeeded", reading["error"]
    assert sum(file["rows"] for file in reading["report"]["files"]) == count


def test_an_endless_file_fails_by_name_and_the_rest_import(shared_server):
    server = shared_server("sqlite")
    reading = server.reading(server.dataset(files_of("endless.h5") | files_of("scaled.h5")))
    outcomes = {file["name"]: (file["status"], file["rows"]) for file in reading["report"]["files"]}
    assert outcomes == {"endless.h5": ("failed", 0), "scaled.h5": ("read", 12)}
