import numpy as np
import pytest
import torch

from junctura.core.errors import InputError
from junctura.learning.networks.device import in_batches


@pytest.mark.parametrize("fitting_rows", [1, 7, 100])
def test_a_batch_shrinks_until_it_fits_and_no_row_is_lost(fitting_rows):
    rows = np.arange(53)

    def work(part):
        # Memory becomes scarce half-way, as when another job starts.
        if part.start >= 20 and len(rows[part]) > fitting_rows:
            raise torch.OutOfMemoryError
        return rows[part]

    assert np.array_equal(np.concatenate(in_batches(work, len(rows), 20)), rows)


def test_a_gpu_without_room_for_one_row_is_refused():
    def work(part):
        raise torch.OutOfMemoryError

    with pytest.raises(InputError, match="`device` to cpu"):
        in_batches(work, 5, 4)


@pytest.mark.gpu
def test_a_batch_larger_than_the_gpu_shrinks():
    row_bytes = torch.cuda.mem_get_info()[0] // 5

    def work(part):
        return len(torch.empty(part.stop - part.start, row_bytes, dtype=torch.uint8, device="cuda"))

    assert in_batches(work, 8, 8) == [4, 4]
