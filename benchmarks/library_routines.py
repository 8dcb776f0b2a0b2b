"""Each hand-written routine of `junctura.learning` against a library's, in a whole job.

A routine is kept only while the library's makes its job a fifth slower: as a command, imports
included, or in a warm process. Times are the least CPU time of a few alternating tries.
"""

import argparse
import contextlib
import importlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

STEP_NM = 0.005


def sklearn_kmeans(points, count, seed, starts=4):
    from sklearn.cluster import KMeans

    return KMeans(count, n_init=starts, max_iter=50, random_state=seed).fit_predict(points)


def sklearn_mixture(points, count, seed, min_variance, starts=3):
    from sklearn.mixture import GaussianMixture

    settings = {"tol": 5e-4, "max_iter": 60, "reg_covar": min_variance}
    return GaussianMixture(count, n_init=starts, random_state=seed, **settings).fit_predict(points)


def sklearn_spectral_embedding(points, count, seed):
    from sklearn.manifold import spectral_embedding
    from sklearn.neighbors import kneighbors_graph

    warnings.filterwarnings("ignore", "Graph is not fully connected")
    graph = kneighbors_graph(points, 10)
    return spectral_embedding(
        graph + graph.T, n_components=count, drop_first=False, random_state=seed
    )


def autograd_backpropagate(inputs, targets, weights, gradients):
    import torch
    from torch.nn import functional

    first, biases, second, bias = leaves = [each.detach().requires_grad_() for each in weights]
    hidden = torch.baddbmm(biases, inputs, first).sigmoid()
    logits = (torch.bmm(second.mT, hidden.mT).mT + bias).flatten(0, 1)
    is_binary = logits.shape[1] == 1
    loss = functional.binary_cross_entropy_with_logits if is_binary else functional.cross_entropy
    found = torch.autograd.grad(len(inputs) * loss(logits, targets.flatten(0, 1)), leaves)
    for gradient, each in zip(gradients, found, strict=True):
        gradient.copy_(each)


class TorchAdam:
    def __init__(self, weights):
        import torch

        self.weights = weights
        self.adam = torch.optim.Adam(
            [weights], betas=(0.9, 0.99), eps=1e-5, weight_decay=3e-4, fused=True
        )

    def step(self, gradient, step, rate):
        self.weights.grad, self.adam.param_groups[0]["lr"] = gradient, rate
        self.adam.step()


_MUONS = {}


def torch_muon_step(matrices, momentum, rate, decay):
    import torch

    # The entry holds `matrices`, so that no other tensor can take its id.
    if id(matrices) not in _MUONS:
        layers = list(matrices.detach())
        _MUONS[id(matrices)] = matrices, torch.optim.Muon(layers, weight_decay=decay, momentum=0.9)
    muon = _MUONS[id(matrices)][1]
    muon.param_groups[0]["lr"] = rate
    for layer, gradient in zip(muon.param_groups[0]["params"], matrices.grad, strict=True):
        layer.grad = gradient
    muon.step()


def dense_normal_equations(network, x, y):
    """By BLAS from the whole Jacobian, which is the least that any library would compute."""
    activations, ones = network.activations(x), np.ones((len(x), 1))
    slopes = (1 - activations**2) * network.output[:-1]
    by_hidden = (np.hstack([x, ones])[:, :, None] * slopes[:, None]).reshape(len(x), -1)
    jacobian = np.hstack([by_hidden, activations, ones])
    return jacobian.T @ jacobian, jacobian.T @ (network.predict(x) - y)


@dataclass(frozen=True)
class Comparison:
    # Under `junctura.learning`: every name by which the job reaches the routine.
    targets: tuple[str, ...]
    library: Callable
    analysis: str
    parameters: dict = field(default_factory=dict)


COMPARISONS = {
    "kmeans": Comparison(
        ("clustering.mixtures.kmeans", "clustering.methods.kmeans"), sklearn_kmeans, "cluster"
    ),
    "mixture": Comparison(("clustering.methods.gaussian_mixture",), sklearn_mixture, "cluster"),
    "spectral": Comparison(
        ("clustering.methods.spectral_embedding",),
        sklearn_spectral_embedding,
        "cluster",
        {"method": "spectral"},
    ),
    "backpropagation": Comparison(
        ("networks.classifier._backpropagate",),
        autograd_backpropagate,
        "supervised-nn",
        {"column": "file"},
    ),
    "adam": Comparison(("networks.classifier._Adam",), TorchAdam, "pca-nn"),
    "muon": Comparison(("networks.window_training._muon_step",), torch_muon_step, "dna-train"),
    "normal-equations": Comparison(
        ("networks.levenberg_marquardt.normal_equations",),
        dense_normal_equations,
        "dna-train",
        {"architecture": "nn-66", "lengths": "3-6", "compare_descriptors": False},
    ),
}


def time_job(comparison, uses_library, folder):
    """In a new process: the CPU time of the command, and then of the same job again."""
    import junctura
    from junctura.cli.main import app

    for target in comparison.targets:
        module_name, name = f"junctura.learning.{target}".rsplit(".", 1)
        module = importlib.import_module(module_name)
        setattr(module, name, comparison.library if uses_library else getattr(module, name))
    inputs = [] if comparison.analysis == "dna-train" else [folder / "traces"]
    read = {"read": {"step_nm": STEP_NM}} if inputs else {}
    arguments = ["run", comparison.analysis, *map(str, inputs)]
    arguments += [f"--set={key}={value}" for key, value in comparison.parameters.items()]
    arguments += [f"--read=step_nm={STEP_NM}" for _ in inputs]
    with contextlib.redirect_stdout(io.StringIO()), tempfile.TemporaryDirectory() as out:
        app([*arguments, f"--out={out}/result"], standalone_mode=False)
    command_s = time.process_time()
    junctura.run(comparison.analysis, *inputs, **read, **comparison.parameters)
    return command_s, time.process_time() - command_s


def save_traces(folder, count):
    from junctura.traces.simulator import Molecule, simulate_traces

    (folder / "traces").mkdir()
    for seed, log_g0 in enumerate([-3.0, -4.2]):
        made = simulate_traces(count // 2, [Molecule(log_g0=log_g0)], step_nm=STEP_NM, seed=seed)
        np.save(folder / "traces" / f"{seed}.npy", made.conductance_g0)


def compare(name, folder, tries):
    def child(variant):
        command = [sys.executable, "-m", __spec__.name, name, "--child", variant, str(folder)]
        # Idle threads spin, which would count against the libraries that start them.
        env = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        return json.loads(subprocess.check_output(command, env=env))

    own, library = np.min([[child("own"), child("library")] for _ in range(tries)], axis=0)
    cells = [f"{a:.2f} s → {b:.2f} s ({b / a - 1:+.0%})" for a, b in zip(own, library, strict=True)]
    print(
        f"{name}, in {COMPARISONS[name].analysis}: command {cells[0]}; warm {cells[1]}", flush=True
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"By default all: {', '.join(COMPARISONS)}.")
    parser.add_argument("--traces", type=int, default=4000)
    parser.add_argument("--tries", type=int, default=3)
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        variant, scratch = options.child
        print(
            json.dumps(time_job(COMPARISONS[options.names[0]], variant == "library", Path(scratch)))
        )
    else:
        with tempfile.TemporaryDirectory() as scratch:
            save_traces(Path(scratch), options.traces)
            for chosen in options.names or COMPARISONS:
                compare(chosen, Path(scratch), options.tries)
