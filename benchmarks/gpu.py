"""`train-filter` and `dna-train` on the CPU and on a GPU, each with its result's headline.

An argument names another second device, and `--quick` cuts the training short.
"""

import argparse
import time

import junctura
from junctura.traces.simulator import simulate_traces


def jobs(quick):
    traces = simulate_traces(500 if quick else 20_000, seed=0).traces
    epochs = {"epochs": 2} if quick else {}
    for name, more in {
        "paper's network": {},
        "paper's batch of 1,600": {"batch": 1600},
        "fine-tune": {"network": "fine-tune"},
    }.items():
        yield f"train-filter, {name}", "train-filter", traces, more | epochs
    yield "dna-train", "dna-train", None, {"steps": 10, "sample_size": 100} if quick else {}


def timed(analysis, data, **parameters):
    """The seconds in all and in the training alone, and the headline."""
    training = []

    def progress(fraction, stage):
        if stage.startswith("Training"):
            training.append(time.perf_counter())

    start = time.perf_counter()
    run = junctura.run(analysis, data, progress=progress, **parameters)
    return time.perf_counter() - start, training[-1] - training[0], run.summary["headline"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", nargs="?", default="cuda")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    devices = "cpu", options.device
    # Imports, compiling and starting the GPU are not timed.
    for _, analysis, data, parameters in jobs(quick=True):
        timed(analysis, data, device=options.device, **parameters)
    for title, analysis, data, parameters in jobs(options.quick):
        first, second = (timed(analysis, data, device=each, **parameters) for each in devices)
        print(
            f"{title}: {first[0] / second[0]:.1f}× in all, {first[1] / second[1]:.1f}× in training"
        )
        for device, (whole, training, headline) in zip(devices, (first, second), strict=True):
            print(
                f"  {device:4} {whole:6.1f} s, training {training:6.1f} s. {headline}", flush=True
            )


if __name__ == "__main__":
    main()
