"""Refusals: faults in what the user gave, with a message written for them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from pydantic import BaseModel

ModelT = TypeVar("ModelT", bound="BaseModel")


class InputError(ValueError):
    """The input cannot be used. The message names the place, the cause and the remedy.

    Examples
    --------
    >>> try:
    ...     junctura.run("histograms")
    ... except junctura.InputError as refusal:
    ...     print(refusal)
    histograms needs traces to work on, and none are given.
    """


class MissingOptionError(InputError):
    """The files are sound, but cannot be read until these read options are given."""

    def __init__(
        self, message: str, options: Sequence[str], likely_units: Sequence[str] = ()
    ) -> None:
        super().__init__(message)
        self.options = tuple(options)
        # If `unit` is among them: those that fit the range of the samples, best first.
        self.likely_units = tuple(likely_units)


def validated(model: type[ModelT], values: Mapping[str, Any], noun: str) -> ModelT:
    """Build `model` from a user's values; `noun` is what one is called, such as "parameter"."""
    # Not at the top, where it would double the start-up time of `core.isolation`'s child.
    from pydantic import ValidationError

    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            message = problem["msg"].removeprefix("Value error, ").rstrip(".")
            location = problem["loc"]
            if problem["type"] == "extra_forbidden" and len(location) == 1:
                known = ", ".join(model.model_fields) or "none"
                problems.append(f"Unknown {noun} `{location[0]}`. Known: {known}.")
            elif problem["type"] == "missing" and len(location) == 1:
                about = model.model_fields[str(location[0])].description or ""
                about = about.replace("\n", " ")
                problems.append(f"Set the {noun} `{location[0]}`. {about}".strip())
            elif location:
                # Below the field, Pydantic also lists the members of a union, as `list[float]`.
                name = ".".join(str(part) for part in location if "[" not in str(part))
                problems.append(f"{noun.capitalize()} `{name}`: {message}.")
            else:
                problems.append(f"{message}.")
        raise InputError(" ".join(dict.fromkeys(problems))) from None


def check_format(what: str, found: int, newest_known: int) -> None:
    """Refuses what a later release stored, rather than misreading it."""
    if found > newest_known:
        raise InputError(
            f"{what} has format {found}, and this Junctura knows formats up to {newest_known}. "
            "Upgrade Junctura."
        )
