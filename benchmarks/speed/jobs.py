"""What is timed: every analysis and every reader, with its sizes and its baseline."""

import contextlib
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import h5py
import numpy as np
import scipy.io
from nptdms import TdmsFile

from benchmarks import flicker_noise
from benchmarks.common import load_baselines
from benchmarks.measurements import cycles_in_a_loop, sweeps_in_a_loop
from benchmarks.speed import inputs
from benchmarks.speed.inputs import CYCLE_STEP_NM, STEP_NM, saved_as
from benchmarks.vector_classification import plain_script
from harness.files.formats import SAMPLES

TRACES = (200, 20_000, 200_000)
SEQUENCES = (10, 10_000, 10_000_000)
PULLED = {"unit": "g0", "step_nm": STEP_NM}
# Stand for the input's labels.csv, and for the model of a `pca-nn` run on it.
LABELS, TRAINED = "kind", "trained"


@dataclass(frozen=True)
class Job:
    analysis: str
    parameters: dict = field(default_factory=dict)
    # Takes the input's path. It is run on inputs of up to `baseline_up_to` rows.
    baseline: Callable | None = None
    baseline_up_to: int = TRACES[1]
    largest: int = SEQUENCES[-1]


@dataclass(frozen=True)
class Input:
    name: str
    make: Callable | None
    sizes: tuple[int, ...]
    jobs: list[Job]
    read: dict = field(default_factory=dict)
    kind: str = "traces"
    # True if the reader is what is timed: then every interface starts from the file.
    times_reading: bool = False


def script(name):
    return lambda path: getattr(load_baselines(), name)(path, STEP_NM)


def dna_script(path):
    with contextlib.redirect_stdout(io.StringIO()):
        load_baselines().dna(path)


def reader(name, save, load=None, sizes=TRACES):
    """`histograms` of that format. The baseline only loads the file, with the usual library."""
    jobs = [Job("histograms", baseline=load)]
    return Input(name, saved_as(f"all-{name}", save), sizes, jobs, PULLED, times_reading=True)


def load_hdf5(path):
    with h5py.File(path) as file:
        return file["run/conductance"][()]


ANALYSES = [
    Input(
        "traces",
        inputs.traces,
        TRACES,
        [
            Job("histograms", baseline=script("histograms")),
            Job("pca-nn", baseline=script("pca_nn")),
            Job("supervised-nn", {"column": LABELS}),
            Job("apply-network", {"model": TRAINED}),
            Job("vector-classification", baseline=partial(plain_script, step_nm=STEP_NM)),
            Job("remove-tunnelling", baseline=script("histograms")),
            Job("train-filter"),
            Job("cluster"),
            Job("steps"),
            Job("sort"),
            Job("compare", {"column": LABELS}),
            Job(
                "select-region",
                {"from_distance": 0.2, "to_distance": 0.6, "from_log_g": -4.5, "to_log_g": -3},
            ),
            Job("export"),
        ],
        PULLED,
    ),
    Input(
        "holds",
        inputs.holds,
        TRACES,
        [Job("flicker-noise", baseline=flicker_noise.scipy_loop)],
        flicker_noise.READ,
    ),
    Input("sweeps", inputs.sweeps, TRACES, [Job("iv-curves", baseline=sweeps_in_a_loop)]),
    Input(
        "pulls and pushes",
        inputs.cycles,
        TRACES,
        [Job("making-traces", baseline=partial(cycles_in_a_loop, step_nm=CYCLE_STEP_NM))],
        {"unit": "g0", "step_nm": CYCLE_STEP_NM},
    ),
    Input(
        "12-mers",
        inputs.sequences,
        SEQUENCES,
        [
            Job("dna-conductance", baseline=dna_script, baseline_up_to=10, largest=10_000),
            Job("dna-predict", baseline=dna_script, baseline_up_to=10),
        ],
        kind="sequences",
    ),
    Input(
        "",
        None,
        (0,),
        [
            Job("dna-train", {"architecture": "nn-16", "lengths": "3-6"}),
            Job("dna-design", {"pattern": "N" * 12}),
        ],
    ),
]

READERS = [
    reader("traces.npy", np.save, np.load),
    reader("traces.npz", lambda path, g: np.savez(path, g=g), lambda path: np.load(path)["g"]),
    reader("traces.csv", inputs.save_csv, lambda path: np.loadtxt(path, delimiter=",")),
    reader("traces.h5", SAMPLES["hdf5"][2], load_hdf5),
    reader("traces.mat", lambda path, g: scipy.io.savemat(path, {"g": g}), scipy.io.loadmat),
    reader("stream.tdms", inputs.save_tdms_stream, TdmsFile.read),
    reader("float.dat", SAMPLES["float_dat"][2], lambda path: np.fromfile(path, np.float32)),
    reader("igor-blocks", inputs.save_igor_blocks),
    # Nobody keeps more in these two.
    reader("delft-files", inputs.save_delft_files, sizes=(200, 2000)),
    reader("traces.xlsx", SAMPLES["spreadsheet"][2], sizes=(200, 2000)),
]
