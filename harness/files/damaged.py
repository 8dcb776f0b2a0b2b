"""Damaged files that tests of several parts share."""

import io
import struct

import h5py
import numpy as np


def endless_hdf5(matlab=False):
    """An object of length 0 in the heap of strings, over which the library loops for ever."""
    with h5py.File(stream := io.BytesIO(), "w", userblock_size=512 * matlab) as file:
        file["g"] = np.ones((3, 20))
        file["g"].attrs["unit"] = "G0"
    content = bytearray(stream.getvalue())
    # After the heap's header and the one string comes its free space, with an index of 0.
    struct.pack_into("<Q", content, content.index(b"GCOL") + 16 + 24 + 8, 0)
    return (b"MATLAB" + content[6:]) if matlab else bytes(content)
