"""Peak memory of exporting traces and of reading the export again, on Linux.

python -m benchmarks.export [--traces 1] [--samples 50000000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from junctura.traces.io.export import EXPORT_FORMATS

# Makes the input in a process of its own, since a child starts with its parent's peak.
MAKE = """
import sys, numpy as np
path, traces, samples = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
g = np.random.default_rng(0).random((traces, samples), np.float32) + 1
np.save(path, g * np.logspace(0.5, -6, samples, dtype=np.float32))
"""


def export(source, format, out, *read):
    """The exported file, and what the command took."""
    options = [word for option in read for word in ("--read", option)]
    command = ["run", "export", source, "--set", f"format={format}", "--out", out, *options]
    process = subprocess.Popen([sys.executable, "-m", "junctura", *command], stdout=subprocess.PIPE)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    cpu_s = usage.ru_utime + usage.ru_stime
    return out / f"exported.{format}", f"{usage.ru_maxrss / 1e3:,.0f} MB, {cpu_s:.0f} CPU s"


def is_same(source, npz):
    """In a process of its own, for the same reason."""
    check = "import sys, numpy as np; a, b = map(np.load, sys.argv[1:]); "
    check += "sys.exit(not np.array_equal(a, b['conductance_g0']))"
    return subprocess.run([sys.executable, "-c", check, source, npz]).returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", default="1")
    parser.add_argument("--samples", default="50000000")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        source = Path(name) / "traces.npy"
        making = [sys.executable, "-c", MAKE, source, arguments.traces, arguments.samples]
        subprocess.run(making, check=True)
        for format in EXPORT_FORMATS:
            file, writing = export(source, format, Path(name) / "out", "unit=g0", "layout=rows")
            again, reading = export(file, "npz", Path(name) / "again")
            print(
                f"{format}: {file.stat().st_size / 1e6:,.0f} MB on disk. Export {writing}; "
                f"import {reading}; same samples: {is_same(source, again)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
