from typing import Literal

from pydantic import Field

from junctura.analyses.shared.parameters import TraceParameters


class MakingParameters(TraceParameters):
    snap_back_from: Literal["auto", "turning-point", "tunnelling"] = Field(
        "auto",
        title="Snap-back from",
        description="The turning point, if each push starts where its pull ended; else equal "
        "tunnelling conductances. `auto` takes the first for files that hold whole cycles.",
    )
