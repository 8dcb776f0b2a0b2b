"""A parameter that takes one number, a list, or the text that a user typed for either."""

import re
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

MAX_NUMBERS = 1_000


def _as_list(value: Any) -> Any:
    if isinstance(value, str):
        return _parse(value)
    values = np.ravel(value).tolist() if isinstance(value, np.ndarray | np.number) else value
    values = [] if value is None else [values] if isinstance(values, int | float) else values
    if isinstance(values, list) and any(isinstance(item, bool) for item in values):
        raise ValueError("give a number, or a list such as `0, 1, 10`")
    return values


def _parse(text: str) -> list[float]:
    text = text.replace("−", "-").strip().strip("[]()").strip(" ,;")
    if re.search(r"[0-9]\s000\b", text):
        raise ValueError(f"write {text!r} without a space inside a number")
    if ";" in text:
        pieces = [piece.replace(",", ".") for piece in re.split(r"[;\s]+", text)]
    else:
        groups = filter(None, re.split(r",?\s+,?\s*", text))
        pieces = [piece for group in groups for piece in _split_at_commas(group, "." in text)]
    try:
        return [float(piece) for piece in pieces]
    except ValueError:
        raise ValueError(
            f"cannot read {text[:60]!r}. Give a number without its unit, or a list such as "
            "`0, 1, 10`"
        ) from None


def _split_at_commas(text: str, has_point: bool) -> list[str]:
    pieces = text.split(",")
    if re.fullmatch("0,0[0-9]+", text):
        return [".".join(pieces)]
    padded = any(re.match("0[0-9]", piece) for piece in pieces[1:])
    # Nobody ends a decimal fraction in 0, so `1,10` and `5,300` are lists; `0,5` may be either.
    decimal = re.fullmatch("-?[0-9]+,([0-9]*[1-9]|0)([eE][-+]?[0-9]+)?", text) and not has_point
    if padded or decimal:
        raise ValueError(
            f"{text!r} could be one number or several. Write decimals with a point (0.5), no "
            "thousands marks, and a list with spaces (0, 5)"
        )
    return pieces


NumberList = Annotated[
    list[float],
    Field(max_length=MAX_NUMBERS),
    BeforeValidator(_as_list),
    AfterValidator(lambda numbers: list(dict.fromkeys(numbers))),
]
