"""One junction's transmission against energy, for plotting. Energies in eV, as in `model`."""

import numpy as np

from junctura.core.arrays import Float64Array
from junctura.dna.model import with_leads


def energy_grid(h: Float64Array, gamma_lr: float, fermi: float, points: int = 600) -> Float64Array:
    """Even steps over the bands and the Fermi energy, with more points on each resonance."""
    levels = np.linalg.eigvals(with_leads(h, gamma_lr))
    lowest, highest = min(levels.real.min(), fermi) - 0.15, max(levels.real.max(), fermi) + 0.15
    near = (levels.real[:, None] + np.array([-1e-3, -1e-4, 0, 1e-4, 1e-3])).ravel()
    return np.unique(np.concatenate([np.linspace(lowest, highest, points), near]))


def log10_direct_transmission(
    h: Float64Array, gamma_lr: float, gamma_d: float, energies: Float64Array
) -> Float64Array:
    """From lead to lead without visiting a probe. Rescaled at each step, so it cannot underflow."""
    effective = with_leads(h, gamma_lr)
    # The tiny width keeps the inverse finite exactly on a level that touches no lead.
    z = (energies + 0.5j * gamma_d + 1e-18j)[:, None, None] * np.eye(2)
    green = np.linalg.inv(z - effective[:2, :2])
    row, log10_scale = green[:, 1:], np.zeros(len(energies))
    with np.errstate(all="ignore"):
        for i in range(2, len(h), 2):
            step = h[i - 2 : i, i : i + 2]
            green = np.linalg.inv(z - effective[i : i + 2, i : i + 2] - step.T @ green @ step)
            scale = abs(row).max(axis=2, keepdims=True)
            row = (row / scale) @ step @ green
            log10_scale += np.log10(scale.ravel())
        return 2 * (np.log10(gamma_lr * abs(row[:, 0, 0])) + log10_scale)


def log10_total_transmission(
    h: Float64Array, gamma_lr: float, gamma_d: float, energies: Float64Array
) -> Float64Array:
    """With probes that carry no net current at each energy: log10 G at 0 K, were E_F there."""
    effective, totals = with_leads(h, gamma_lr), []
    eye = np.eye(len(h))
    for part in np.array_split(energies, 1 + len(energies) // 100):
        square = abs(np.linalg.inv((part + 0.5j * gamma_d)[:, None, None] * eye - effective)) ** 2
        left, right = gamma_lr * gamma_d * square[:, 1], gamma_lr * gamma_d * square[:, -2]
        links = gamma_d**2 * square * (1 - eye)
        laplacian = (links.sum(axis=2) + left + right)[..., None] * eye - links
        # A probe on a base that nothing couples to would make the matrix singular.
        potentials = np.linalg.solve(laplacian + 1e-300 * eye, left[..., None])[..., 0]
        totals.append(gamma_lr**2 * square[:, 1, -2] + (right * potentials).sum(axis=1))
    with np.errstate(all="ignore"):
        return np.log10(np.concatenate(totals))
