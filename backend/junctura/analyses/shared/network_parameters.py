"""The parameters that analyses with a network, or with random draws, have in common."""

from typing import Annotated

from pydantic import Field

from junctura.analyses.base import ADVANCED
from junctura.analyses.shared.trace_parameters import TraceParameters
from junctura.learning.networks.device import DeviceChoice

Device = Annotated[
    DeviceChoice,
    Field(
        title="Device",
        description="Where a network trains or runs. `auto` takes a GPU if there is one.",
        json_schema_extra=ADVANCED,
    ),
]
Seed = Annotated[
    int,
    Field(
        ge=0,
        lt=2**32,
        title="Seed",
        description="The same seed gives the same result.",
        json_schema_extra=ADVANCED,
    ),
]
Seeds = Annotated[
    int,
    Field(
        ge=1,
        le=20,
        title="Seeds for the spread of SWP",
        description="This many networks are trained. The first gives the classes.",
        json_schema_extra=ADVANCED,
    ),
]
BinSweep = Annotated[
    bool,
    Field(
        title="Try fewer bins",
        description="Also train networks on 2 to 50 bins, to show how much detail is needed.",
        json_schema_extra=ADVANCED,
    ),
]


class NetworkParameters(TraceParameters):
    """For a network on histograms of traces."""

    hidden_neurons: int | None = Field(
        None,
        ge=1,
        le=2000,
        title="Hidden neurons",
        description="Empty: 1.5 times the number of bins.",
        json_schema_extra=ADVANCED,
    )
    seed: Seed = 0
    device: Device = "auto"
