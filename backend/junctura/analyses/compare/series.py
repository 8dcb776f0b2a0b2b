"""Conductance against molecular length, over the groups that were given one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from junctura.analyses.compare.groups import Group
from junctura.core.errors import InputError
from junctura.core.wording import listed
from junctura.traces.decay import fit_decay

_ONLY_TWO = (
    "With two molecules, the error of β is from sampling alone: nothing shows how well an "
    "exponential fits."
)


def lengths_by_group(lengths: Mapping[str, float], names: Sequence[str]) -> dict[str, float]:
    found = {}
    for typed, length in lengths.items():
        alike = [name for name in names if name.casefold() == typed.casefold()]
        if typed not in names and len(alike) != 1:
            raise InputError(f"`lengths` names {typed!r}, but the groups are: {listed(names, 24)}.")
        found[typed if typed in names else alike[0]] = length
    if found and len(set(found.values())) < 2:
        raise InputError("`lengths` needs two different lengths or more to fit a decay.")
    return found


def decay_summary(
    groups: Sequence[Group], lengths: Mapping[str, float], unit: str
) -> tuple[dict[str, Any] | None, list[str]]:
    """The fit and notes on it."""
    given = [group for group in groups if group.name in lengths]
    used = [group for group in given if group.peaks]
    notes = [f"{g.name} has no peak, and is left out of the decay." for g in given if not g.peaks]
    if len({lengths[group.name] for group in used}) < 2:
        return None, notes + ["No decay was fitted: that takes peaks at two lengths."] * bool(given)
    points = [
        (lengths[g.name], g.peaks[0].center_log_g0, g.peaks[0].center_stderr_decades) for g in used
    ]
    fit = fit_decay(*np.array(points).T)
    values = {
        f"beta_per_{unit}": fit.beta,
        f"beta_stderr_per_{unit}": fit.beta_stderr,
        f"beta_low_per_{unit}": fit.beta - fit.beta_margin,
        f"beta_high_per_{unit}": fit.beta + fit.beta_margin,
        "contact_log_g0": fit.contact_log_g0,
        "contact_stderr_decades": fit.contact_stderr_decades,
        "scatter_decades": fit.scatter_decades,
    }
    summary = {"molecules": len(used)} | {key: round(value, 5) for key, value in values.items()}
    return summary, notes + [_ONLY_TWO] * (len(used) == 2)
