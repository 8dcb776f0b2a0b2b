"""The registry of trace readers. Each is a module with `read(file: InputFile) -> list[Part]`."""

import importlib
import re
import zipfile
import zlib
from collections.abc import Callable

import numpy as np

from junctura.core.errors import InputError
from junctura.tables.workbooks import is_spreadsheet
from junctura.traces.io.formats.base import MAX_FILE_BYTES, CompanionFileError, InputFile, Part
from junctura.traces.io.formats.names import parse_name
from junctura.traces.io.units import AMPERES, VOLTS

_HDF5 = b"\x89HDF\r\n\x1a\n"
_CONTAINERS = (".npy", ".npz", ".mat", ".tdms", ".h5", ".hdf5", ".xlsx", ".ods", ".zip")
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def _is_text(head: bytes) -> bool:
    return head.startswith(_UTF16_MARKS) or not re.search(rb"[\x00-\x08\x0e-\x19]", head[:256])


# By module, each with its test of a file's lower-case name and first bytes. The first match reads
# the file, and only then is the container's library imported.
READERS: dict[str, Callable[[str, bytes], bool]] = {
    "npy": lambda name, head: head.startswith(b"\x93NUMPY"),
    "npz": lambda name, head: name.endswith(".npz") and head.startswith(b"PK"),
    "spreadsheet": is_spreadsheet,
    "hdf5": lambda name, head: _HDF5 in (head[:8], head[512:520], head[1024:1032]),
    "matlab": lambda name, head: head[124:128] in (b"\0\1IM", b"\1\0MI"),
    "tdms": lambda name, head: head.startswith(b"TDSm"),
    "igor": lambda name, head: name.endswith(".ibw"),
    "float_dat": lambda name, head: name.endswith((".dat", ".bin")) and not _is_text(head),
    "delft": lambda name, head: name.endswith(".dat") and bool(re.search(rb"[\r\n]\0?@", head)),
    "text": lambda name, head: _is_text(head) and not name.endswith(_CONTAINERS),
}

_ENTRY = {
    "npy": "numpy_files:read_npy",
    "npz": "numpy_files:read_npz",
    "float_dat": "lab_formats:read_float_dat",
    "delft": "lab_formats:read_delft",
}

_NO_DATA = re.compile(
    r"(^|/)(__macosx|\.git|\.ipynb_checkpoints|__pycache__)/"
    r"|(^|/)(\._|~\$|\.~lock)[^/]*$|(^|/)(thumbs\.db|desktop\.ini|\.ds_store|\.git\w+)$"
    r"|\.(md|rst|pdf|docx?|odt|rtf|pptx?|png|jpe?g|gif|tiff?|bmp|svg|eps|html?|py|ipynb|m|ipf|vi"
    r"|fig|opju?|json|ya?ml|toml|ini|cfg|xml|lnk)$"
)
_COMPANIONS = {
    r"\.tdms_index$": "the index of a TDMS file",
    r"^labels?\.(txt|csv)$|[._]truth\.\w+$": "labels; attach it as a column",
    r"^wa-bj_.*\.txt$|^pulloutconductanceblockhist": "a histogram",
    r"^pullout(current|voltage|extension)": "another channel of the conductance blocks",
}
# Such files are tried, and are skipped if they hold no traces.
_NOTES = re.compile(
    r"note|read.?me|licen[cs]e|^log\.|\.log$|logbook|info|comment|param|setting|config|meta|protocol"
)


def is_no_data(name: str) -> bool:
    """Documents, pictures, code and what file managers leave behind."""
    return bool(_NO_DATA.search(name.lower()))


def may_be_notes(name: str) -> bool:
    base = name.lower().rpartition("/")[2]
    return bool(_NOTES.search(base)) and ("." not in base or base.endswith((".txt", ".log")))


def read_file(file: InputFile) -> list[Part]:
    """The file's traces. An error gives the cause and the remedy, but not the file's name."""
    name = file.base_name.lower()
    for pattern, content in _COMPANIONS.items():
        if re.search(pattern, name):
            raise CompanionFileError(content)
    if not file.size:
        raise InputError("the file is empty.")
    if file.size > MAX_FILE_BYTES:
        raise InputError(f"the file is larger than {MAX_FILE_BYTES // 2**30} GiB. Split it.")
    try:
        parts: list[Part] = reader_of(file)(file)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"it is truncated or damaged in its archive ({error}).") from None
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"it cannot be opened ({error.strerror}).") from None
    return [piece for part in parts for piece in _by_bias(part, file)]


def reader_of(file: InputFile) -> Callable[[InputFile], list[Part]]:
    name = file.base_name.lower()
    with file.open() as stream:
        head = stream.read(16_384)
    reader = next((module for module, reads in READERS.items() if reads(name, head)), None)
    if reader is None:
        raise InputError(_why_unknown(name))
    module, _, function = _ENTRY.get(reader, f"{reader}:read").partition(":")
    return getattr(importlib.import_module(f"{__name__}.{module}"), function)


def _by_bias(part: Part, file: InputFile) -> list[Part]:
    """A current is divided by its own trace's bias, where the file has a column of them."""
    if (file.options.unit or part.unit) not in (*AMPERES, *VOLTS):
        return [part]
    for name, values in part.columns.items():
        if (found := parse_name(name)).role == "bias" and found.unit and not part.exact:
            biases_v = np.asarray(values, float) * VOLTS[found.unit]
            stated = [{"bias_v": float(v)} if 1e-15 < abs(v) < 1e3 else {} for v in biases_v]
            return part.with_settings([(None, settings) for settings in stated])
    return [part]


def _why_unknown(name: str) -> str:
    if name.endswith(_CONTAINERS):
        return f"it does not start as a .{name.rpartition('.')[2]} file does: wrong or damaged."
    return (
        "it is in no known trace format. Use text (UTF-8), a spreadsheet, NumPy, MATLAB, Igor "
        ".ibw, TDMS, HDF5, or a zip of these."
    )
