"""Scores against a known truth, for the tests and the benchmark."""

import polars as pl

STEPS_NM = {"low-yield": 0.008, "three-molecules": 0.008, "cryo": 0.005}


def kept_share(run, rows):
    return run.table["class"].filter(rows).eq_missing("molecular").mean()


def kept_and_removed(run, truth):
    """Of the molecular and of the tunnelling traces."""
    removed = run.table["class"].filter(truth["kind"] == "tunnelling").eq_missing("tunnelling")
    return kept_share(run, truth["kind"] == "molecular"), removed.mean()


def synthetic_set(folder, name):
    """The dataset with its truth attached, and the truth."""
    import junctura

    truth = pl.read_csv(folder / f"{name}.truth.csv")
    dataset = junctura.read_traces(folder / f"{name}.npz", step_nm=STEPS_NM[name])
    return dataset.with_columns(truth), truth
