"""Import speed against NumPy, and the memory that a long recording takes.

python -m benchmarks.reading [--gigabytes 4]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from nptdms import ChannelObject, TdmsWriter

from benchmarks.common import best_seconds
from junctura.core.sources import find_sources
from junctura.traces.io.assembly.reading import read_traces
from junctura.traces.io.options import ReadOptions
from junctura.traces.simulator import simulate_traces

# Peak resident memory as Linux counts it, mapped pages included.
IMPORT_AND_REPORT = """
import sys
from pathlib import Path
from benchmarks.reading import read
traces = read(sys.argv[1], Path(sys.argv[2])).traces
peak_kb = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
print(f"{len(traces):,} traces, peak memory {int(peak_kb) / 1e3:.0f} MB", end="")
"""


def read(path, folder=None):
    return read_traces(find_sources([path]), ReadOptions(), folder)


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def compare(label, path, delimiter):
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    works = [lambda: read(path), lambda: [np.loadtxt(f, delimiter=delimiter) for f in files]]
    ours, theirs = (best_seconds(work) for work in works)
    our_cpu, their_cpu = (min(cpu_seconds(work) for _ in range(2)) for work in works)
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    print(
        f"{label}, {megabytes:.0f} MB: {ours:.3f} s, numpy.loadtxt {theirs:.3f} s: "
        f"{theirs / ours:.1f} times as fast ({their_cpu / our_cpu:.1f} by processor time)"
    )


def text_speed(folder, g, stream):
    path = folder / "a.txt"
    for label, values, form in (
        ("Rows, 19 digits", g, "%.18e"),
        ("Rows, 7 digits", g, "%.6e"),
        ("Columns, 7 digits", g.T, "%.6e"),
        ("Stream in one column", stream, "%.10f"),
    ):
        np.savetxt(path, values, form, ",")
        compare(label, path, ",")
    (folder / "many").mkdir()
    for number, trace in enumerate(g[:1000]):
        np.savetxt(folder / "many" / f"{number}.txt", trace, "%.6e")
    compare("1,000 files of one trace", folder / "many", None)


def long_recording(folder, stream, gigabytes):
    path, segment = folder / "night.tdms", folder / "segment"
    with TdmsWriter(path) as writer:
        for _ in range(int(np.ceil(gigabytes * 1e9 / stream.nbytes))):
            writer.write_segment([ChannelObject("run", "signal", stream)])
    segment.mkdir()
    print(f"TDMS recording, {path.stat().st_size / 1e9:.1f} GB: ", end="", flush=True)
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", IMPORT_AND_REPORT, path, segment], check=True)
    print(f", {time.perf_counter() - start:.0f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gigabytes", type=float, default=0, help="also import such a recording")
    gigabytes = parser.parse_args().gigabytes
    g = simulate_traces(2000, samples=2000, step_nm=0.001).conductance_g0
    stream = np.c_[g[0::2], g[1::2, ::-1]].ravel()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if gigabytes:
            return long_recording(folder, stream, gigabytes)
        text_speed(folder, g, stream)
        np.save(folder / "a.npy", np.tile(g, (5, 1)))
        seconds = best_seconds(lambda: read(folder / "a.npy"), 5)
        print(f"10,000 × 2,000 .npy, in place: {seconds * 1e3:.0f} ms")


if __name__ == "__main__":
    main()
