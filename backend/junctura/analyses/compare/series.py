"""Conductance against molecular length, over the groups that were given one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from junctura.analyses.compare.decay import fit_decay
from junctura.analyses.compare.following import Step
from junctura.core.errors import InputError
from junctura.core.wording import listed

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
    steps: Mapping[str, Step], lengths: Mapping[str, float], unit: str
) -> tuple[dict[str, Any] | None, list[str]]:
    """The fit and notes on it."""
    used = [name for name in lengths if name in steps]
    notes = [f"{n} has no level, and is left out of the decay." for n in lengths if n not in steps]
    if len({lengths[name] for name in used}) < 2:
        too_few = "No decay was fitted: that takes levels at two lengths."
        return None, notes + [too_few] * bool(lengths)
    points = [(lengths[name], steps[name].log_g0, steps[name].stderr_decades) for name in used]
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
