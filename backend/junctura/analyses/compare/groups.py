"""The groups to compare. Each is measured as `histograms` and `sort` would measure it alone."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from junctura.analyses.base import Selection
from junctura.analyses.shared.detection import fit_sample, sample_fit_notes
from junctura.analyses.shared.labels import factorise
from junctura.analyses.shared.parameters import peak_choice
from junctura.analyses.shared.scan import scan_selection
from junctura.analyses.shared.sources import InstrumentSurvey
from junctura.core.arrays import IntArray, NamedArrays
from junctura.core.errors import InputError
from junctura.core.progress import Progress, subprogress
from junctura.core.sources import natural_key
from junctura.traces.classification.verdict import Verdict
from junctura.traces.histograms.records import Histograms
from junctura.traces.peaks.finding import find_peaks
from junctura.traces.peaks.measures import Peak

if TYPE_CHECKING:
    from junctura.analyses.compare import CompareParameters

MOST_GROUPS = 24


@dataclass(frozen=True)
class Group:
    name: str
    quality: pl.Series
    notes: list[str]
    # None if nothing of it can be analysed.
    histograms: Histograms | None
    # Molecular ones, the largest first.
    peaks: list[Peak]
    verdict: Verdict | None
    # The 1D histogram of each batch of consecutive traces, and the batches' sizes.
    batches: NamedArrays


def members_of(column: pl.Series) -> dict[str, IntArray]:
    """Datasets keep the order in which they were given, and C4 comes before C10."""
    names, numbers = factorise(column, MOST_GROUPS)
    if len(names) < 2:
        found = f"only {names[0]!r}" if names else "no value"
        raise InputError(
            f"Among the selected traces, {column.name!r} has {found}, and a comparison needs two "
            "groups or more. Select more traces, or choose another column."
        )
    members = [(name, np.flatnonzero(numbers == n)) for n, name in enumerate(names)]
    if column.name == "dataset":
        members.sort(key=lambda member: member[1][0])
    elif not column.dtype.is_numeric():
        members.sort(key=lambda member: natural_key(member[0]))
    return dict(members)


def measure(
    name: str,
    selection: Selection,
    rows: IntArray,
    parameters: "CompareParameters",
    progress: Progress,
) -> Group:
    """On its own range: a noisy day's floor must not cut off a quiet day's low peak."""
    own = Selection(selection.ids[rows], selection.columns[rows], selection.traces.take(rows))
    try:
        survey = InstrumentSurvey.of(own)
        scan = scan_selection(own, parameters, subprogress(progress, 0, 0.3), survey=survey)
    except InputError as error:
        quality = pl.repeat("not analysed", len(rows), eager=True)
        return Group(name, quality, [f"Not analysed. {error}"], None, [], None, {})
    everything, fitting = np.arange(len(rows)), subprogress(progress, 0.3, 1)
    fitted = fit_sample(survey, everything, parameters.noise_floor_g0, fitting)
    verdict, plateau_share = (fitted.verdict, fitted.plateau_share) if fitted else (None, None)
    notes = [note.text for note in (*sample_fit_notes(own, fitted), *scan.notes())]
    try:
        peaks = find_peaks(scan.found, scan.instrument, peak_choice(parameters), plateau_share)[0]
    except InputError as error:
        peaks, notes = [], [*notes, f"No peak was fitted. {error}"]
    molecular = [peak for peak in peaks if peak.kind == "molecular" and peak.supported]
    batches = {"batches": scan.found.batches, "batch_traces": scan.found.batch_traces}
    return Group(name, scan.table["quality"], notes, scan.histograms, molecular, verdict, batches)
