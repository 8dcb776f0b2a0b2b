"""Trains the shipped filter again, on simulated laboratories alone."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from junctura.core.arrays import AnyArray, BoolArray
from junctura.core.threads import one_thread
from junctura.learning.networks.convolutional import Inputs, Schedule, probabilities, train
from junctura.learning.networks.device import choose_device
from junctura.traces.filtering.inputs import MarkedTraces, find_normalisation
from junctura.traces.filtering.model import SHIPPED, THRESHOLD, FilterModel
from junctura.traces.histograms.instrument import estimate_instrument
from junctura.traces.simulated_labs import CLEAR_NM, simulate_lab

Examples = tuple[Inputs, BoolArray]

# Seeds below this are left for tests and benchmarks.
FIRST_SEED = 1_000_000
LABS = 12_000  # Simulated laboratories to train on.
_TRACES_PER_LAB = 48
_SCHEDULE = Schedule(epochs=8, batch=256, learning_rate=3e-3, anneals=True, weight_decay=0.05)


def simulated_examples(seeds: Iterable[int]) -> Examples:
    """The outlines of those laboratories' clear traces, and which are molecular."""
    *inputs, labels = map(np.concatenate, zip(*map(_lab_examples, seeds), strict=True))
    return inputs, labels


def _lab_examples(seed: int) -> list[AnyArray]:
    lab = simulate_lab(_TRACES_PER_LAB, seed, blank=seed % 10 == 0)
    traces, kinds = lab.traces, lab.truth["kind"].to_numpy()
    instrument = estimate_instrument(traces)
    if instrument.resolved_g0:
        # In use, the floor comes from a trace's neighbours, and is only roughly its own.
        error = np.random.default_rng([seed, 2]).lognormal(0.05, 0.25)
        instrument = replace(instrument, resolved_g0=error * instrument.resolved_g0)
    marked = MarkedTraces.of(traces, find_normalisation(traces, instrument))
    # The network sees nothing before the last fall out of contact, or after the trace rests.
    rupture, start_nm, length_nm = (
        lab.truth[name].to_numpy()
        for name in ("rupture_sample", "plateau_start_nm", "plateau_length_nm")
    )
    first_nm, last_nm = ((marked.marks[at] - rupture) * lab.step_nm for at in ("rupture", "end"))
    unseen = np.minimum(last_nm, start_nm + length_nm) - np.maximum(first_nm, start_nm) < CLEAR_NM
    rows = marked.can_be_judged & (kinds != "unclear") & ~unseen
    return [each[rows] for each in (*marked.inputs("outlines"), kinds == "molecular")]


def rebuild(labs: int = LABS) -> FilterModel:
    """Trains a filter as the shipped one was trained.

    Parameters
    ----------
    labs : int
        The number of simulated laboratories.

    Returns
    -------
    FilterModel

    Examples
    --------
    >>> Path("filter.safetensors").write_bytes(rebuild().to_bytes())  # doctest: +SKIP
    """
    device, model = choose_device("auto"), FilterModel.untrained("outlines", seed=0)
    examples = simulated_examples(range(FIRST_SEED, FIRST_SEED + labs))
    with one_thread():
        weights = train(model.logits, model.weights, *examples, _SCHEDULE, device)
    inputs, labels = simulated_examples(range(FIRST_SEED - labs // 20 - 1, FIRST_SEED))
    kept = probabilities(model.logits, weights, inputs, None) > 1 - THRESHOLD
    return replace(
        model,
        weights=weights,
        trained_on=f"{len(examples[1]):,} simulated traces",
        false_alarm_share=round(float(kept[~labels].mean()), 4),
    )


if __name__ == "__main__":
    path = Path(sys.argv[1]) if len(sys.argv) > 1 else SHIPPED
    path.write_bytes(rebuild().to_bytes())
    print(f"Wrote {path}")
