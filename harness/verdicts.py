"""What each analysis says of a set's molecule, for the tests and the benchmark."""

import junctura
from harness.traces.scans import selection_of
from junctura.analyses.live.tally import tally
from junctura.analyses.shared.parameters import TraceParameters
from junctura.core.notes import shown_sentences


def summaries(traces):
    found = {
        name: junctura.run(name, traces).summary
        for name in ("sort", "remove-tunnelling", "histograms")
    }
    everything = selection_of(traces, problem=[None] * len(traces))
    live = tally(everything, TraceParameters())
    return found | {"live": live.summary | {"notes": shown_sentences(live.notes)}}


def levels_of(summary):
    return sorted(row["log_g0"] for row in summary["levels"])
