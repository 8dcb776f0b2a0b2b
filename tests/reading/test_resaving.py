"""A packed file that is saved again: the same measurement with more in it, or another."""

import zipfile

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from junctura.traces.growth.excerpts import StoredFile
from junctura.traces.growth.resaving import keeps_traces
from junctura.traces.options import ReadOptions


def cells(traces):
    ragged = np.empty(len(traces), object)
    ragged[:] = [trace[: 150 + number] for number, trace in enumerate(traces)]
    return ragged


def set_aside(traces):
    return np.vstack([traces, np.zeros((50 - len(traces), traces.shape[1]))])


def hdf5(path, traces):
    with h5py.File(path, "w") as file:
        file.create_dataset("conductance", data=traces, compression="gzip")


def zipped(path, traces):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, trace in enumerate(traces):
            archive.writestr(f"{number}.txt", "\n".join(map(str, trace)))


WRITERS = {
    "rows.mat": lambda path, g: savemat(path, {"G": g, "count": len(g)}, do_compression=True),
    "columns.mat": lambda path, g: savemat(path, {"G": g.T, "hist": np.histogram(g, 50)[0]}),
    "cells.mat": lambda path, g: savemat(path, {"data": cells(g)}, do_compression=True),
    "set aside.mat": lambda path, g: savemat(path, {"G": set_aside(g)}),
    "matrix.npz": lambda path, g: np.savez_compressed(path, g=g.squeeze(), z=np.arange(200)),
    "numbered.npz": lambda path, g: np.savez(path, *g),
    "unclear.npz": lambda path, g: np.savez(path, one=np.ones_like(g), other=g),
    "gzip.h5": hdf5,
    "files.zip": zipped,
}


@pytest.mark.parametrize("name", WRITERS)
def test_only_a_version_with_every_earlier_trace_takes_its_place(tmp_path, name):
    def keeps(earlier, later):
        old, new = tmp_path / f"old {name}", tmp_path / f"new {name}"
        WRITERS[name](old, earlier)
        WRITERS[name](new, later)
        return keeps_traces(StoredFile(name, old, old.stat().st_size), new, ReadOptions(), tmp_path)

    night, other = np.random.default_rng(0).random((2, 40, 200))
    assert keeps(night[:1], night[:2])
    assert keeps(night[:20], night)
    assert not keeps(night[:20], other)
    assert not keeps(night[:20], night[1:])
    assert not keeps(night, night[:39])
