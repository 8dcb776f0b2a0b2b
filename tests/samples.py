"""Small inputs with a known truth, as the bytes of files."""

import io
from functools import cache

import numpy as np

from junctura.traces.simulator import example_traces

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
