"""A bias beside a current and its derivatives."""

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from harness.files.formats import G0, read, table
from harness.reference_data import shared
from junctura.cli.main import app

BIAS_V = np.linspace(-1.5, 1.5, 100)
CURRENT_A = 1e-7 * np.sinh(2 * BIAS_V)
SLOPE_S = np.gradient(CURRENT_A, BIAS_V)
COLUMNS = np.c_[BIAS_V, CURRENT_A, SLOPE_S, np.gradient(SLOPE_S, BIAS_V)]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (table(COLUMNS[:, :3]), {"unit": "ampere"}),
        (table(COLUMNS), {"unit": "ampere"}),
        (table(COLUMNS[:, :3]), {"unit": "ampere", "bias_v": 0.1}),
        (table(np.c_[COLUMNS[:, :2], np.arange(100) / 7]), {"unit": "ampere"}),
        (table(COLUMNS[:, [0, 2, 1]]), {"unit": "ampere", "channel": "3"}),
        (table(COLUMNS, header=["V (V)", "I (A)", "dI/dV (S)", "d²I/dV² (A/V²)"]), {}),
        (table(COLUMNS[:, [0, 2, 1]], header=["Bias", "dIdV", "Current (A)"]), {}),
    ],
    ids=["three", "four", "given bias", "a time", "channel", "named", "named, in the middle"],
)
def test_only_the_current_is_a_sweep(tmp_path, text, options):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    reading = read(tmp_path, **options)
    assert reading.rows["measurement"].to_list() == ["sweep"]
    sweep = reading.traces[0]
    np.testing.assert_allclose(sweep.conductance_g0 * sweep.bias_v * G0, CURRENT_A, rtol=1e-4)
    kinds = [note.kind for note in reading.report.tagged_notes]
    assert ("ignored_column" in kinds) == ("channel" not in options)


def test_the_bias_of_a_spectrum_is_no_distance(tmp_path):
    (tmp_path / "a.csv").write_text(table(COLUMNS[:, [0, 2]]))
    assert np.isnan(read(tmp_path, unit="siemens").traces.step_nm).all()


@pytest.mark.parametrize(
    ("case", "options", "sweeps"),
    [("iv-three-columns", ["--read", "unit=ampere"], 5), ("steep-iv.txt", [], 9)],
)
def test_reference_cases_from_the_command_line(tmp_path, case, options, sweeps):
    arguments = ["run", "iv-curves", str(shared(f"cases/{case}")), "--out", str(tmp_path), *options]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    rows = pl.read_csv(tmp_path / "table.csv").filter("full_sweep")
    assert rows["sweep_quality"].to_list() == ["ok"] * sweeps
