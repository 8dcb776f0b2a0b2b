"""Where networks run."""

from typing import TYPE_CHECKING, Literal

from junctura.core.errors import InputError

if TYPE_CHECKING:
    import torch

DeviceChoice = Literal["auto", "cpu", "cuda"]


def choose_device(choice: DeviceChoice) -> "torch.device":
    import torch

    if choice == "auto":
        choice = "cuda" if torch.cuda.is_available() else "cpu"
    elif choice == "cuda" and not torch.cuda.is_available():
        raise InputError("This machine has no GPU that torch can use. Set `device` to auto or cpu.")
    return torch.device(choice)
