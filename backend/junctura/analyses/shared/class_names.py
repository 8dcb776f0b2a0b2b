"""The parameter that renames classes, and merges those that are given one name."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from junctura.core.errors import InputError
from junctura.core.wording import listed

TUNNELLING, UNASSIGNED = "tunnelling", "unassigned"
_LONGEST_NAME = 60


def _renamings(text: str) -> dict[str, str]:
    """From `old=new; old+old=new`. A comma also parts two of these."""
    found: dict[str, str] = {}
    text = re.sub(r"(=[^;,=\n]*),(?=[^;=\n]*=)", r"\1;", text)
    for entry in filter(str.strip, re.split(r"[;\n]", text)):
        olds, _, new = (part.strip() for part in entry.partition("="))
        if not olds or not new or "=" in new or len(new) > _LONGEST_NAME:
            raise ValueError(
                f"cannot read {entry.strip()[:80]!r}. Write `1=high; 2+3=low`, with names of up to "
                f"{_LONGEST_NAME} characters"
            )
        for old in re.split(r"\s*[+,]\s*", olds.lower()):
            if found.setdefault(old, new) != new:
                raise ValueError(f"`{old}` is given two names")
    return found


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        value = "; ".join(f"{old}={new}" for old, new in value.items())
    if isinstance(value, str):
        _renamings(value[:4001])
    return value or ""


Names = Annotated[
    str,
    Field(
        max_length=4000,
        title="Rename and merge classes",
        description="Such as `1=high; 2+3=low`, by the classes' numbers or names. The same traces "
        "and parameters give the same classes, so run once, look, and run again with this.",
    ),
    BeforeValidator(_as_text),
]


def renamed(names: Sequence[str], text: str) -> list[str]:
    """The new name of each class. Those that share one are to be merged."""
    new = dict(zip(names, names, strict=True))
    by_number = {name.rpartition("-")[2]: name for name in names}
    for old, name in _renamings(text).items():
        if (old := by_number.get(old, old)) not in new:
            raise InputError(f"`names` has `{old}`, but the classes are {listed(names)}.")
        if old == TUNNELLING != name:
            raise InputError(f"`{TUNNELLING}` keeps its name, since the yield counts on it.")
        new[old] = TUNNELLING if name.lower() in (TUNNELLING, "tunneling") else name
    return list(new.values())
