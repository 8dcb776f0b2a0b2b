import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from junctura.traces.cycles.pairing import find_partners


@given(st.lists(st.booleans(), min_size=2, max_size=40), st.integers(1, 6))
def test_numbered_cycles_pair_only_with_themselves(kept, per_file):
    rows = np.flatnonzero(kept)
    table = pl.DataFrame(
        {
            "file": pl.Series(
                [f"block_{row // 2 // per_file}.h5" for row in rows], dtype=pl.String
            ),
            "cycle": rows // 2,
            "direction": np.array(["breaking", "making"])[rows % 2],
        }
    ).with_columns(position=pl.int_range(pl.len()).over("file"))
    expected = [list(rows).index(row ^ 1) if row ^ 1 in rows else -1 for row in rows]
    assert find_partners(table).rows.tolist() == expected
