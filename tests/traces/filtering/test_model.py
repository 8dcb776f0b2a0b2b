import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import save

from junctura import InputError, TraceSet
from junctura.analyses.shared.detection import filter_traces
from junctura.learning.networks.convolutional import Schedule, probabilities, train
from junctura.traces.filtering import rebuild
from junctura.traces.filtering.model import FilterModel
from junctura.traces.simulator import Amplifier, Molecule, simulate_traces

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def examples():
    return rebuild.simulated_examples(range(6))


def test_numpy_and_torch_agree(examples):
    model = FilterModel.load()
    found = [probabilities(model.logits, model.weights, examples[0], d) for d in (None, CPU)]
    assert found[0] == pytest.approx(found[1], abs=1e-4)


def test_batches_that_do_not_fit_give_the_same_weights(examples):
    model = FilterModel.untrained("outlines", 0)

    def out_of_memory_above_20(library, weights, cells, scalars):
        if len(cells) > 20:
            raise torch.OutOfMemoryError
        return model.logits(library, weights, cells, scalars)

    whole, parts = (
        probabilities(
            logits, train(logits, model.weights, *examples, Schedule(1, 64), CPU), examples[0], CPU
        )
        for logits in (model.logits, out_of_memory_above_20)
    )
    assert parts == pytest.approx(whole, abs=1e-3)


def test_the_rebuild_command_learns(tmp_path):
    (tmp_path / "model").write_bytes(rebuild.rebuild(labs=60).to_bytes())
    model = FilterModel.load(tmp_path / "model")
    inputs, labels = rebuild.simulated_examples(range(20))
    found = probabilities(model.logits, model.weights, inputs, None) > 0.5
    assert np.mean(found == labels) > max(labels.mean(), 1 - labels.mean()) + 0.08


def test_other_files_are_refused_by_name(tmp_path):
    model, path = FilterModel.load(), tmp_path / "model.safetensors"

    def about(**values):
        return save(model.weights, {"junctura": json.dumps(values)})

    for content, message in [
        (b"not a model", "not a tunnelling filter"),
        (about(kind="dna-predictor"), "not a tunnelling filter"),
        (about(kind="tunnelling-filter", format=3), "format 3"),
        (replace(model, takes="images").to_bytes(), "damaged"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            FilterModel.load(path)


def test_a_model_of_format_1_keeps_its_input(tmp_path):
    """High plateaus and a noisy end, which the versions of the input take differently."""
    model, path = FilterModel.untrained("outlines", 0), tmp_path / "model.safetensors"
    about = {"kind": "tunnelling-filter", "format": 1, "takes": "outlines"}
    about |= {"trained_on": "", "false_alarm_share": 0.01}
    path.write_bytes(save(model.weights, {"junctura": json.dumps(about)}))
    traces = TraceSet.join(
        [
            simulate_traces(n, [Molecule(log_g0=-0.7)], amplifier=Amplifier(noise), seed=1).traces
            for n, noise in [(95, 1e-7), (5, 3e-6)]
        ]
    )
    rows, by_release_0_1 = [0, 1, 2, 3, 98, 99], [0.5365, 0.5180, 0.5621, 0.5357, 0.5186, 0.4909]
    old, new = (filter_traces(traces, each).probability[rows] for each in (path, model))
    assert old == pytest.approx(by_release_0_1, abs=1e-4)
    assert new != pytest.approx(by_release_0_1, abs=1e-3)
    path.write_bytes(FilterModel.load(path).to_bytes())
    assert FilterModel.load(path).input_version == 1
