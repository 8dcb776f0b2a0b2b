"""Small inputs with a known truth."""

import io
from functools import cache

import numpy as np

from junctura.traces.simulator import Amplifier, Junction, example_traces

READ = {"step_nm": 0.005}


@cache
def simulated():
    return example_traces()


def npy(start, stop, scale=1):
    content = io.BytesIO()
    np.save(content, simulated().conductance_g0[start:stop] * np.float32(scale))
    return content.getvalue()


def kinds(start, stop):
    return simulated().truth["kind"][start:stop]


def random_instrument(random, quietest_log_g0, least_slope):
    """The noise floor in log G, an amplifier and a junction."""
    between, one_of = random.uniform, random.choice
    floor = between(quietest_log_g0, -5.5)
    amplifier = Amplifier(
        noise_g0=10**floor,
        ripple_g0=10**floor * one_of([0, 2]),
        tail_g0=10**floor * one_of([0, 20]),
        digitiser_g0=10**floor * one_of([0, 2]),
        undershoot=one_of([0, 0.25]),
        saturation_g0=one_of([np.inf, 3.3]),
    )
    junction = Junction(
        snap_back_log_g0=between(-3, -1.7),
        tunnelling_decades_per_nm=between(least_slope, 9),
        curvature_per_nm=between(0, 1),
        closing_share=one_of([0, 0.1]),
    )
    return floor, amplifier, junction
