"""Sets of traces with known classes, on random instruments."""

from dataclasses import replace

import numpy as np

from harness.traces.samples import random_instrument
from junctura.traces.simulator import Molecule, simulate_traces

# The number of molecular classes in each kind of set.
KINDS = {
    "blank": 0,
    "one": 1,
    "one broad": 1,
    "one with two steps": 1,
    "one switching": 1,
    "two levels": 2,
    "two lengths": 2,
    "one of two rare": 2,
    "one of two late": 2,
    "one of two with two steps": 2,
    "three levels": 3,
}


def varied_set(kind, seed, traces=1000, molecular_share=None):
    random = np.random.default_rng([seed, list(KINDS).index(kind)])
    between = random.uniform
    floor = 0
    while floor > (-6.8 if kind == "three levels" else -6):
        floor, amplifier, junction = random_instrument(random, quietest_log_g0=-8, least_slope=4.5)
    lowest, apart, part = floor + 2, between(1.1, 1.5), between(0.3, 0.7)
    usual = Molecule(
        log_g0=between(lowest, -2.4),
        spread_decades=between(0.12, 0.28),
        length_nm=between(0.55, 1.1),
        slope_decades_per_nm=between(0, 0.8),
        wander_decades=between(0.06, 0.2),
    )
    high = between(lowest + apart, -2.2)
    upper, lower = {"log_g0": high}, {"log_g0": high - apart}
    steps = upper | {"second_log_g0": high - apart}
    changes = {
        "blank": [],
        "one": [(1, {})],
        "one broad": [(1, {"log_g0": (lowest - 2.2) / 2, "spread_decades": between(0.45, 0.6)})],
        "one with two steps": [(1, steps)],
        "one switching": [(1, {"switching": between(0.1, 0.3)})],
        "two levels": [(part, upper), (1 - part, lower)],
        "two lengths": [
            (part, upper | {"length_nm": 0.45}),
            (1 - part, upper | {"length_nm": 1.3}),
        ],
        "one of two rare": list(zip(random.permutation([0.05, 0.95]), (upper, lower), strict=True)),
        "one of two late": [
            (part, upper),
            (1 - part, upper | {"late_jump_nm": 0.5, "length_nm": 0.4}),
        ],
        "one of two with two steps": [(part, steps), (1 - part, upper)],
        "three levels": [(1 / 3, {"log_g0": lowest + 1.2 * step}) for step in range(3)],
    }[kind]
    share = molecular_share or between(0.2, 0.9)
    molecules = [
        replace(usual, name=str(number), share=share * own, **changed)
        for number, (own, changed) in enumerate(changes)
    ]
    step_nm = float(random.choice([0.004, 0.008, 0.012]))
    return simulate_traces(traces, molecules, junction, amplifier, step_nm, seed=seed)
