"""The web process's cache."""

import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from cachetools import TLRUCache

from harness.service.servers import eventually
from junctura.analyses.base import Result
from junctura.engine.results import FinishedRun
from junctura.services import caching
from junctura.services.accounts import credentials
from junctura.services.runs import results, submission
from junctura.store.tables import Run

MIB = 2**20


@pytest.fixture
def load():
    """Gives arrays of so many MiB, whose pages are never touched. `made` has those still held."""

    @caching.cached()
    def load(name, size_mib):
        load.calls += 1
        time.sleep(0.01)
        load.made[name] = array = np.empty(size_mib * MIB, np.uint8)
        return array

    load.calls, load.made = 0, weakref.WeakValueDictionary()
    yield load
    caching.clear()


def test_the_least_recently_used_go_when_the_bytes_are_spent(load):
    for name in "abcadae":
        load(name, 80)
    assert (sorted(load.made), load.calls) == (["a", "d", "e"], 5)


def test_an_oversize_value_is_loaded_once_held_alone_and_soon_dropped(load, monkeypatch):
    monkeypatch.setattr(caching, "_OVERSIZE_IDLE_S", 1)
    load("small", 1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: load("first", 1300).size, range(4)))
    load("second", 1300)
    assert ("first" in load.made, load.calls) == (False, 3)
    load("small", 1)
    eventually(lambda: list(load.made) == ["small"], timeout_s=20)


def test_a_result_weighs_what_its_table_and_arrays_do_and_a_mapped_file_nothing(tmp_path):
    np.save(tmp_path / "samples.npy", np.zeros(MIB))
    arrays = {"own": np.zeros(MIB), "mapped": np.load(tmp_path / "samples.npy", mmap_mode="r")[1:]}
    result = Result({}, pl.DataFrame({"log10_g": np.zeros(MIB // 2)}), arrays)
    size_bytes = caching.size_bytes(FinishedRun("dna-predict", {}, result, {}))
    assert size_bytes == pytest.approx(12 * MIB, rel=0.01)


def test_clearing_also_drops_a_value_that_is_in_a_cycle_or_still_loading():
    made = weakref.WeakValueDictionary()

    @caching.cached()
    def load(name):
        made[name] = array = np.zeros(1)
        if name == "cyclic":
            cycle = [array]
            cycle.append(cycle)
        else:
            caching.clear()
        return array

    load("cyclic")
    load("late")
    assert list(made) == []


def test_two_large_results_are_not_both_held(site, monkeypatch):
    budget = TLRUCache(12 * MIB, caching._entries.ttu, getsizeof=caching._entries.getsizeof)
    monkeypatch.setattr(caching, "_entries", budget)
    owner = credentials.first_administrator(site)

    def opened(rows):
        request = submission.RunRequest(analysis="dna-predict", parameters={"length": 4})
        run_id = submission.submit(site, owner, request).id
        with site.files.new_output(run_id) as folder, site.database.writing() as db:
            table = pl.DataFrame({"log10_g": np.zeros(rows)})
            FinishedRun("dna-predict", {}, Result({}, table), {}).store(folder)
            db.get_one(Run, run_id).folder = run_id
        return weakref.ref(results.open_result(site, owner, run_id))

    first = opened(MIB)
    assert len(first().result.table) == MIB
    second = opened(MIB)
    assert (first() is None, second() is None) == (True, False)
