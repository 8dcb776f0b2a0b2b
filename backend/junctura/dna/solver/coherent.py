"""Coherent transport (γ_d = 0) in ball arithmetic, which proves the digits that it returns.

G_LR = P/Q is built exactly, in integers. The integral over energy is then a sum over Q's roots.
"""

import json
import math
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from flint import acb, acb_poly, arb, ctx, fmpz_poly

from junctura.core.arrays import AnyArray, Float64Array
from junctura.dna.model import with_leads

# Energies are whole multiples of 2⁻⁶⁰ eV, so equal entries of a table stay exactly equal.
_UNITS_PER_EV = 2**60
# About eight decimal digits, of which six are promised.
_REQUIRED_BITS = 27
# Beyond this working precision, a value is given up as unproven.
_MAX_BITS = 16_000
# Roots that start closer than this repel each other while they are refined.
_CLUSTER_UNITS = 1e-6 * _UNITS_PER_EV
# FLINT's working precision is one setting for the whole process.
_PRECISION_LOCK = threading.Lock()


def coherent_transport(
    h: Float64Array, gamma_lr_ev: float, settings: Sequence[Sequence[float]]
) -> Float64Array:
    """(log10 G, Seebeck) for each (kT, E_F) in eV; NaN if unproven, and −inf if G is exactly 0."""
    values = np.full((len(settings), 2), np.nan)
    # The last digits are odd so that round numbers cannot make two damped roots coincide.
    half_gamma = _to_fixed_point(gamma_lr_ev / 2 * (1 + 2.0**-40))
    numerator, real, imaginary = _polynomials(h, half_gamma)
    if not half_gamma:
        return values
    if numerator.is_zero():
        values[:, 0] = -np.inf
        return values
    # A state that touches neither lead is a real root of all three, and carries no current.
    dark_factor = real.gcd(imaginary)
    dark_factor //= dark_factor.content()
    numerator, real, imaginary = (
        numerator // dark_factor,
        real // dark_factor,
        imaginary // dark_factor,
    )
    guesses = _initial_roots(h, gamma_lr_ev, dark_factor)
    clusters = [np.flatnonzero(abs(guesses - guess) < _CLUSTER_UNITS).tolist() for guess in guesses]
    roots = [acb(complex(guess)) for guess in guesses]
    for bits in _precisions(len(h) // 2):
        with _PRECISION_LOCK, ctx.workprec(bits):
            p, q_imaginary = acb_poly(numerator * (2 * half_gamma)), acb_poly(imaginary)
            q = acb_poly(real) + q_imaginary * acb(0, 1)
            derivative = q.derivative()
            _refine_roots(q, derivative, roots, clusters)
            poles = _enclose_roots(q, derivative, roots)
            if poles is None:
                continue
            # At a root of Q, its conjugate polynomial is −2i times its imaginary part.
            weights = [p(z) ** 2 / (derivative(z) * q_imaginary(z) * acb(0, -1)) for z in poles]
            for index in np.flatnonzero(np.isnan(values[:, 0])).tolist():
                kt, fermi = settings[index]
                if kt == 0:
                    energy = acb(_to_fixed_point(fermi))
                    values[index] = _certify(abs(p(energy) / q(energy)) ** 2, arb(0))
                else:
                    values[index] = _certify(*_moments(poles, weights, kt, fermi))
        if not np.isnan(values[:, 0]).any():
            break
    return values


def _precisions(base_pairs: int) -> Iterator[int]:
    """The polynomials cancel about 13 bits a base pair, and a small conductance more."""
    bits = 80 + 17 * base_pairs
    while bits <= _MAX_BITS:
        yield bits
        bits = bits * 3 // 2


def _to_fixed_point(energy_ev: float) -> int:
    return round(energy_ev * _UNITS_PER_EV)


def _polynomials(h: Float64Array, half_gamma: int) -> tuple[fmpz_poly, ...]:
    """P, and the real and imaginary parts of Q = det(E − h + the leads' iγ/2)."""
    bands = [[_to_fixed_point(entry) for entry in h.diagonal(k).tolist()] for k in range(4)]
    # Q is linear in each lead's self-energy, so two real sweeps give all its terms.
    bare, right, numerator = _transfer_recursion(bands, 0)
    raised, raised_right, _ = _transfer_recursion(bands, 1)
    left, both = raised - bare, raised_right - right
    return numerator, bare - both * half_gamma**2, (left + right) * half_gamma


def _transfer_recursion(bands: list[list[int]], lead: int) -> tuple[fmpz_poly, ...]:
    """Adds one base pair at a time, with `lead` added to E at the left contact.

    Returns the determinant, and the cofactors of the right contact with itself and with the left.
    `n` is the last pair's Green's function and `u` its row from the left contact, both times `q`.
    """
    site, near, along, far = bands
    d0, d1, pair = fmpz_poly([-site[0], 1]), fmpz_poly([lead - site[1], 1]), near[0]
    q_before, q = fmpz_poly([1]), d0 * d1 - pair**2
    n00, n01, n11 = d1, fmpz_poly([pair]), d0
    u0, u1, v0, v1 = n01, n11, fmpz_poly([]), fmpz_poly([1])
    for i in range(2, len(site), 2):
        t00, t01, t10, t11 = along[i - 2], far[i - 2], near[i - 1], along[i - 1]
        d0, d1, pair = fmpz_poly([-site[i], 1]), fmpz_poly([-site[i + 1], 1]), near[i]
        det_t = t00 * t11 - t01 * t10
        s00 = n00 * t00**2 + n01 * (2 * t00 * t10) + n11 * t10**2
        s01 = n00 * (t00 * t01) + n01 * (t00 * t11 + t01 * t10) + n11 * (t10 * t11)
        s11 = n00 * t01**2 + n01 * (2 * t01 * t11) + n11 * t11**2
        n00, n01, n11 = q * d1 - s11, q * pair + s01, q * d0 - s00
        q_before, q = q, n11 * d1 - s11 * d0 - (n01 + s01) * pair + q_before * det_t**2
        w0, w1 = u0 * t00 + u1 * t10, u0 * t01 + u1 * t11
        u0 = w0 * d1 + w1 * pair - (v0 * t11 - v1 * t01) * det_t
        u1 = w0 * pair + w1 * d0 - (v1 * t00 - v0 * t10) * det_t
        v0, v1 = w0, w1
    return q, n00, u0


def _initial_roots(h: Float64Array, gamma_lr_ev: float, dark_factor: fmpz_poly) -> AnyArray:
    levels = np.linalg.eigvals(with_leads(h, gamma_lr_ev)) * _UNITS_PER_EV
    if dark_factor.degree() > 0:
        with _PRECISION_LOCK:
            found: list[Any] = dark_factor.complex_roots()
        for level in [complex(z) for z, times in found for _ in range(times)]:
            levels = np.delete(levels, np.argmin(abs(levels - level)))
    # Newton's method cannot separate equal starting points, so perturb each.
    return levels + 1e-15 * _UNITS_PER_EV * np.exp(2.4j * np.arange(len(levels)))


def _refine_roots(
    q: acb_poly, derivative: acb_poly, roots: list[acb], clusters: list[list[int]]
) -> None:
    """Newton's method, with Aberth's correction within clusters, down to the rounding noise."""
    unconverged, last_bit = list(range(len(roots))), arb(2) ** (4 - ctx.prec)
    # Closing in on a tight cluster gains only a bit or so a step.
    for _ in range(ctx.prec // 2):
        remaining = []
        for k in unconverged:
            z = roots[k]
            value = q(z)
            repulsion = sum(1 / (z - roots[j]) for j in clusters[k] if j != k)
            step = (value / (derivative(z) - value * repulsion)).mid()
            if step.is_finite() and not value.contains(0) and abs(step) > last_bit * abs(z):
                roots[k] = (z - step).mid()
                remaining.append(k)
        if not (unconverged := remaining):
            return


def _enclose_roots(q: acb_poly, derivative: acb_poly, roots: list[acb]) -> list[acb] | None:
    """A ball for each root. Some root lies within degree × |Q/Q′|, so disjoint balls hold all."""
    radii = [(abs(q(z) / derivative(z)) * len(roots)).upper() for z in roots]
    if not all(radius.is_finite() for radius in radii):
        return None
    balls = [z + acb(arb(0, r), arb(0, r)) for z, r in zip(roots, radii, strict=True)]
    centres = np.array([complex(z) for z in roots])
    max_gap = 4 * max(map(float, radii)) + 1e-15 * abs(centres).max()
    close = np.argwhere(np.triu(abs(centres[:, None] - centres) <= max_gap, 1))
    return None if any(balls[j].overlaps(balls[k]) for j, k in close) else balls


def _moments(poles: list[acb], weights: list[acb], kt_ev: float, fermi_ev: float) -> list[arb]:
    """K_m = ∫ T(E) (−∂f/∂E) x^m dE for m = 0 and 1, with x = (E − E_F)/kT."""
    kt, fermi, turn = arb(kt_ev) * _UNITS_PER_EV, _to_fixed_point(fermi_ev), acb(0, 0.5) / arb.pi()
    k0 = k1 = acb(0)
    for pole, weight in zip(poles, weights, strict=True):
        z = (pole - fermi) / kt
        f0 = -turn * (turn * z + 0.5).polygamma(1)
        k0 += weight * f0
        k1 += weight * (1 + z * f0)
    return [k0.real / kt, k1.real / kt]


def _certify(k0: arb, k1: arb) -> tuple[float, float]:
    """log10 G and the Seebeck coefficient K_1/K_0; NaN unless the balls are narrow enough."""
    if k0.is_zero():
        return -math.inf, math.nan
    seebeck = k1 / k0
    is_precise = seebeck.rel_accuracy_bits() >= _REQUIRED_BITS or seebeck.rad() < 1e-15
    if is_precise and k0 > 0 and k0.rel_accuracy_bits() >= _REQUIRED_BITS:
        return float(k0.log() / arb.const_log10()), float(seebeck)
    return math.nan, math.nan


if __name__ == "__main__":
    # A child of `CoherentPool`: one JSON request a line in, one answer a line out.
    with suppress(KeyboardInterrupt, BrokenPipeError):
        for request in sys.stdin:
            matrix, *arguments = json.loads(request)
            print(json.dumps(coherent_transport(np.array(matrix), *arguments).tolist()), flush=True)
