"""Small runs that make an idle job process import and compile before a user has to wait."""

import logging
from collections.abc import Callable
from functools import partial

import junctura

log = logging.getLogger(__name__)


def warm_up_steps() -> list[Callable[[], None]]:
    """Separate steps, so that a real job can come between them."""
    return [partial(_try, name) for name in ("histograms", "pca-nn", "dna-conductance")]


def _try(analysis: str) -> None:
    from junctura.traces.simulator import example_traces

    try:
        if analysis == "dna-conductance":
            junctura.run(analysis, length=3)
        else:
            junctura.run(analysis, example_traces().traces.take(range(200)))
    except Exception:
        log.exception("Warming up %s failed", analysis)
