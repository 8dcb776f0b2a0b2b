"""Known traces, and the files that each lab's software would save them in."""

import io
import struct
import zipfile

import h5py
import numpy as np

from harness.files import programs
from junctura.core.sources import find_sources
from junctura.traces.io.assembly.reading import read_traces
from junctura.traces.io.options import ReadOptions

G0 = 2 * 1.602176634e-19**2 / 6.62607015e-34
STEP_NM = 0.01


def pull(rng, samples=200):
    """Steps at 3, 2 and 1 G0, tunnelling at six decades per nm, and a floor at 1e-7 G0."""
    steps = np.repeat([2.8, 1.85, 0.98], rng.integers(samples // 20, samples // 10, 3))
    gap_nm = np.arange(samples - len(steps)) * STEP_NM
    tunnelling = 10 ** (rng.uniform(-2.6, -2) - 6 * gap_nm) + 1e-7 * rng.lognormal(
        0, 0.3, len(gap_nm)
    )
    return np.r_[steps, tunnelling] * rng.normal(1, 0.015, samples)


def pulls(count=12, samples=200, seed=0):
    rng = np.random.default_rng(seed)
    return np.array([pull(rng, samples) for _ in range(count)])


def ragged(count=12, seed=0):
    rng = np.random.default_rng(seed)
    return [pull(rng, int(rng.integers(150, 260))) for _ in range(count)]


def padded(traces):
    width = max(map(len, traces))
    return np.array([np.r_[trace, np.full(width - len(trace), np.nan)] for trace in traces])


def with_x(trace):
    return np.c_[(np.arange(len(trace)) - 30) * STEP_NM, trace]


def cycles(count=6, seed=0):
    """A stream of pulls and pushes, and the sample at which each contact breaks or forms."""
    traces = [t[:: 1 if i % 2 == 0 else -1] for i, t in enumerate(pulls(2 * count, 400, seed))]
    stream = np.concatenate(traces)
    return stream, np.flatnonzero(np.diff(stream > 0.5)) + 1


def read(*paths, folder=None, limit_traces=None, **options):
    return read_traces(
        find_sources(paths), ReadOptions(**options), folder, limit_traces=limit_traces
    )


def assert_traces(reading, expected, step_nm=None, rtol=2e-5):
    assert reading.traces.lengths.tolist() == [len(trace) for trace in expected]
    for row, trace in enumerate(expected):
        np.testing.assert_allclose(reading.traces[row].conductance_g0, trace, rtol=rtol)
    filled = reading.traces.lengths > 1
    np.testing.assert_allclose(reading.traces.step_nm[filled], step_nm or np.nan, rtol=1e-4)


def statuses(reading):
    return {file.name: file.status for file in reading.report.files}


def table(rows, separator=",", header=None):
    lines = [separator.join(f"{value:.6e}" for value in row) for row in rows]
    return "\n".join([separator.join(header), *lines] if header else lines) + "\n"


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def cell(arrays):
    cells = np.empty((len(arrays), 1), object)
    for index, array in enumerate(arrays):
        cells[index, 0] = array
    return cells


def save_mat(path, variables, version="5"):
    if version == "5":
        from scipy.io import savemat

        savemat(path, variables, do_compression=True)
    else:
        import hdf5storage

        hdf5storage.savemat(str(path), variables, store_python_metadata=False)


def save_tdms(path, channels, per_segment=500, **properties):
    from nptdms import ChannelObject, TdmsWriter

    with TdmsWriter(path) as writer:
        for start in range(0, max(map(len, channels.values())), per_segment):
            writer.write_segment(
                [
                    ChannelObject("run", name, values[start : start + per_segment], properties)
                    for name, values in channels.items()
                ]
            )


def save_ibw(path, array, unit=None, step=None):
    from igorwriter import IgorWave

    wave = IgorWave(np.asarray(array, np.float32), name="wave0")
    if unit:
        wave.set_datascale(unit)
    if step:
        wave.set_dimscale("x", 0, *step)
    wave.save(str(path))


def save_xlsx(path, sheets):
    import xlsxwriter

    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)


def igor_block(traces):
    trailer = np.zeros((22, len(traces)))
    trailer[[2, 3, 11, 12, 14, 15]] = np.c_[[traces.shape[1] * STEP_NM, 20, 1, 25, 10110, 5]]
    return np.r_[traces.T, trailer]


def delft_text(breaking, making):
    header = "set voltage : 0.1 V\nBreaking speed 1 : 300 V/s\nBreaking speed 2 : 200 V/s\n"
    header += "Making speed : 200 V/s\nsampling rate = 300 Hz\n"
    sections = (
        "".join(f"{i / 300:.6f}\t{g:.6e}\t{i * 0.66:.3f}\t\n" for i, g in enumerate(trace))
        for trace in (breaking, making)
    )
    return header + "".join(f"@ {n}\n{s}" for n, s in zip(("break", "make"), sections, strict=True))


def _hdf5(path, traces):
    import h5py

    with h5py.File(path, "w") as file:
        file["run/conductance"] = traces


def _delft(path, traces):
    path.write_text(delft_text(traces[0], traces[1]))


# For each reader: a file name, how many traces the file takes, and how to save them in it.
SAMPLES = {
    "text": ("a.csv", 12, lambda path, g: path.write_text(table(g))),
    "npy": ("a.npy", 12, np.save),
    "npz": ("a.npz", 12, lambda path, g: np.savez_compressed(path, g=g)),
    "spreadsheet": ("a.xlsx", 12, lambda path, g: save_xlsx(path, {"pulls": g.T.tolist()})),
    "hdf5": ("a.h5", 12, _hdf5),
    "matlab": ("a.mat", 12, lambda path, g: save_mat(path, {"all": cell(list(g))})),
    "tdms": (
        "a.tdms",
        12,
        lambda path, g: save_tdms(path, {f"trace {i}": t for i, t in enumerate(g)}),
    ),
    "igor": ("a.ibw", 12, lambda path, g: save_ibw(path, g.T)),
    "float_dat": (
        "a.dat",
        12,
        lambda path, g: np.c_[g, np.full(len(g), -133)].astype("f4").tofile(path),
    ),
    "delft": ("scan_1.dat", 2, _delft),
    **programs.SAMPLES,
}


def endless_hdf5(matlab=False):
    """An object of length 0 in the heap of strings, over which the library loops for ever."""
    with h5py.File(stream := io.BytesIO(), "w", userblock_size=512 * matlab) as file:
        file["g"] = np.ones((3, 20))
        file["g"].attrs["unit"] = "G0"
    content = bytearray(stream.getvalue())
    # After the heap's header and the one string comes its free space, with an index of 0.
    struct.pack_into("<Q", content, content.index(b"GCOL") + 16 + 24 + 8, 0)
    return (b"MATLAB" + content[6:]) if matlab else bytes(content)


def npy_bytes(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()
