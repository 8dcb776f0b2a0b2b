import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from junctura.tables.dialect import Dialect
from junctura.tables.scanner import N_CELLS, N_LINES, TEXT_MASK, scan

CSV = Dialect(",", ".")


@given(
    rows=st.lists(st.lists(st.floats(width=32), min_size=1, max_size=6), min_size=1, max_size=8),
    form=st.sampled_from(["{!r}", "{:.9E}", "{:+.25g}", '"{:.12g}"', " {:.9g} "]),
    marks=st.sampled_from([",.", ";,", "\t.", " ,"]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_the_scanner_agrees_with_python(rows, form, marks, end):
    separator, decimal = marks
    lines = (separator.join(form.format(v).replace(".", decimal) for v in row) for row in rows)
    values, runs, _ = scan((end.join(lines) + end).encode(), Dialect(separator, decimal))
    np.testing.assert_array_equal(values.astype(np.float32), np.concatenate(rows))
    assert np.repeat(runs[:, N_CELLS], runs[:, N_LINES]).tolist() == list(map(len, rows))


@given(st.text('0123456789.eE+-nai "x', min_size=1, max_size=8))
def test_the_scanner_takes_no_text_for_a_number(cell):
    values, runs, _ = scan(f"1,{cell},1\n".encode(), CSV)
    if not runs[0, TEXT_MASK] and len(values) == 3 and np.isfinite(values[1]):
        assert values[1] == pytest.approx(float(cell.replace('"', "")), rel=1e-14, abs=1e-300)


def test_tiny_values_keep_their_digits():
    values = scan(b"0.00000000000000123456789,0.1234567890123456789012345678\n", CSV).values
    assert values.tolist() == pytest.approx([1.23456789e-15, 0.12345678901234568], rel=1e-15, abs=0)
