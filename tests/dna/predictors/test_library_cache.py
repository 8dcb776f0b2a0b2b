import pytest

from junctura.dna.model import Condition
from junctura.dna.predictors import library
from junctura.dna.solver import Physics


def test_a_predictor_is_sought_under_the_name_that_the_first_release_gave_it(tmp_path, monkeypatch):
    """The name hashes the reprs of several classes, so renaming a field would train it again."""

    def stop_at(path):
        raise LookupError(path.name)

    library.shipped_predictor()
    monkeypatch.setattr(library, "load_predictor", stop_at)
    with pytest.raises(LookupError, match="c9de23aa2027105673045faa"):
        library.PredictorLibrary(tmp_path, Physics()).predictor(
            [Condition(temperature_k=200)], "cpu", print
        )
