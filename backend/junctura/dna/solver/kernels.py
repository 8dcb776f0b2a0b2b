"""The solver's compiled steps, in float64. `verification` checks their results.

Energies are in eV. `h` is a Hamiltonian with its leads: complex, symmetric, and tridiagonal in
2×2 blocks. The steps share one file because numba's cache misses a change in another.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from junctura.core.arrays import ComplexArray, Float64Array
from junctura.core.numba_internals import NO_WRAPPERS

# No flag that assumes finite numbers: a breakdown must come out as NaN.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
_cached_kernel = njit(cache=True, **_OPTIONS)
# Called only from compiled code. Leaving out the wrappers shortens the first run.
_inner_kernel = njit(**_OPTIONS, **NO_WRAPPERS)

# A resonance narrower than this is lost in the rounding of its own position.
RESOLUTION_EV = 1e-13
# The panels cover this many kT on either side of the Fermi energy.
WINDOW_KT = 200.0
# Pairs of sites in one matrix product, which then fits the cache.
_PAIRS_PER_BLOCK = 128
# B_2k(1/2) for k = 10 down to 1: y ψ′(1/2 + y) = 1 + Σ B_2k(1/2) / y^2k.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
_BERNOULLI_HALF = tuple(
    (2.0 ** (-1 - 2 * k) - 1) * b for k, b in enumerate((*_BERNOULLI, 43867 / 798, -174611 / 330))
)[::-1]
_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(12)


@_cached_kernel
def closed_form(
    stack: ComplexArray, shift: float, gamma_lr: float, settings: Float64Array, out: Float64Array
) -> None:
    """Fills out[junction, setting] as `_transport` does; a setting is (γ_d, kT, E_F).

    The diagonal is raised by `shift` while diagonalising, which changes only the rounding.
    """
    for junction in range(len(stack)):
        levels, vectors = _diagonalise(stack[junction], shift)
        for index in range(len(settings)):
            gamma_d, kt, fermi = settings[index, 0], settings[index, 1], settings[index, 2]
            poles, unresolved = np.empty(len(levels), np.complex128), 0.0
            for k in range(len(levels)):
                poles[k] = levels[k] - complex(fermi, 0.5 * gamma_d)
                if -poles[k].imag < RESOLUTION_EV:
                    # The most that this resonance could carry, however narrow it really is.
                    x = max(abs(poles[k].real) - RESOLUTION_EV, 0.0) / kt
                    unresolved += 4 * math.pi * RESOLUTION_EV * _fermi_window(x) / kt
            moments = _sum_over_poles(poles, vectors, kt, len(poles) if gamma_d > 0 else 2)
            _transport(moments, gamma_lr, gamma_d, out[junction, index])
            if unresolved > 1e-8 * out[junction, index, 0]:
                out[junction, index, 0] = np.nan


@_cached_kernel
def gauss_panels(
    h: ComplexArray,
    levels: ComplexArray,
    gamma_lr: float,
    setting: Float64Array,
    stride: float,
    out: Float64Array,
) -> None:
    """Integrates along the real axis; each panel spans `stride` of the way to the nearest pole."""
    gamma_d, kt, fermi = setting[0], setting[1], setting[2]
    size = len(h)
    green, moments = np.zeros((size, size), np.complex128), np.zeros((3, size, size))
    h = h.copy()
    for a in range(size):
        h[a, a] -= fermi
    start = -WINDOW_KT * kt
    while start < WINDOW_KT * kt:
        # The Fermi window has poles of its own, and further out falls too fast for long panels.
        nearest = min(start**2 + (math.pi * kt) ** 2, (12 * kt) ** 2)
        for level in levels:
            width = 0.5 * gamma_d + max(-level.imag, 0.0)
            nearest = min(nearest, (level.real - fermi - start) ** 2 + width**2)
        stop = start + stride * math.sqrt(nearest)
        for node in range(len(_GAUSS_NODES)):
            offset = 0.5 * (stop - start) * (1 + _GAUSS_NODES[node])
            x = (start + offset) / kt
            weight = 0.5 * (stop - start) / kt * _GAUSS_WEIGHTS[node] * _fermi_window(x)
            _fill_green(h, start, complex(offset, 0.5 * gamma_d), green)
            for a in range(size):
                for b in range(a):
                    term = weight * _abs2(green[a, b])
                    moments[0, a, b] += term
                    moments[1, a, b] += term * x
                    moments[2, a, b] += term * x * x
                term = weight * _abs2(green[a, a])
                for m in range(3):
                    moments[m, a, a] += term
                    term *= x
        start = stop
    _transport(moments, gamma_lr, gamma_d, out)


@_inner_kernel
def _fermi_window(x: float) -> float:
    """−∂f/∂x, with x = (E − E_F)/kT."""
    tail = math.exp(-abs(x))
    return tail / (1 + tail) ** 2


@_inner_kernel
def _abs2(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@_inner_kernel
def _inverse(z: complex) -> complex:
    scale = 1 / _abs2(z)
    return complex(z.real * scale, -z.imag * scale)


@_inner_kernel
def _complex_sqrt(z: complex) -> complex:
    """One of the two square roots."""
    large = math.sqrt(0.5 * (math.sqrt(_abs2(z)) + abs(z.real)))
    small = 0.5 * z.imag / large
    return complex(large, small) if z.real >= 0 else complex(small, large)


@_inner_kernel
def _fermi_transforms(z: complex) -> tuple[complex, complex, complex]:
    """F_m(z) = ∫ (−∂f/∂x) x^m / (x − z) dx for m = 0, 1, 2, below the real axis."""
    y = z * (0.5j / math.pi)
    trigamma, shifted = 0j, _abs2(y) < 100
    while _abs2(y) < 100:
        trigamma += _inverse((y + 0.5) * (y + 0.5))
        y += 1
    series, small = 0j, _inverse(y)
    for coefficient in _BERNOULLI_HALF:
        series = (series + coefficient) * small * small
    f0 = (trigamma + (1 + series) * small) * (-0.5j / math.pi)
    # Far from the Fermi energy 1 + z F_0 cancels, and is just the series.
    f1 = 1 + z * f0 if shifted else -series
    return f0, f1, z * f1


@_inner_kernel
def _sum_over_poles(
    poles: ComplexArray, vectors: ComplexArray, kt: float, columns: int
) -> Float64Array:
    """∫ |G_ab|² (−∂f/∂E) x^m dE for b ≤ a and b < `columns`.

    With residues R, this is Σ_kl 2 Re[R_k R_l* F_m(z_k) / (λ_k − λ_l*)] / kT. The sum over l is
    the same for every m, and is one matrix product for many pairs of sites.
    """
    size = len(poles)
    kernel, transforms = np.zeros((size, size), np.complex128), np.empty((3, size), np.complex128)
    for k in range(size):
        for m, transform in enumerate(_fermi_transforms(poles[k] * (1 / kt))):
            transforms[m, k] = transform * (2 / kt)
        for other in range(size):
            if other != k:
                kernel[other, k] = _inverse(poles[k] - poles[other].conjugate())
    moments = np.zeros((3, size, size))
    conjugates = np.empty((_PAIRS_PER_BLOCK, size), np.complex128)
    sums = np.empty((_PAIRS_PER_BLOCK, size), np.complex128)
    self_terms = np.empty(size)
    for k in range(size):
        self_terms[k] = -0.5 / poles[k].imag
    a = b = 0
    while a < size:
        count, i, j = 0, a, b
        while a < size and count < _PAIRS_PER_BLOCK:
            for k in range(size):
                conjugates[count, k] = (vectors[a, k] * vectors[b, k]).conjugate()
            count += 1
            a, b = (a, b + 1) if b + 1 < min(a + 1, columns) else (a + 1, 0)
        np.dot(conjugates[:count], kernel, sums[:count])
        for pair in range(count):
            m0 = m1 = m2 = 0.0
            for k in range(size):
                # The term l = k is large and purely imaginary: rounding must not make it real.
                residue = conjugates[pair, k].conjugate()
                term = residue * sums[pair, k] + complex(0, self_terms[k] * _abs2(residue))
                m0 += (transforms[0, k] * term).real
                m1 += (transforms[1, k] * term).real
                m2 += (transforms[2, k] * term).real
            moments[0, i, j], moments[1, i, j], moments[2, i, j] = m0, m1, m2
            i, j = (i, j + 1) if j + 1 < min(i + 1, columns) else (i + 1, 0)
    return moments


@_inner_kernel
def _fill_green(h: ComplexArray, origin: float, offset: complex, g: ComplexArray) -> None:
    """The lower triangle of (origin + offset − h)⁻¹.

    The energy comes in two parts, so that a tiny offset is not rounded away beside its origin.
    """
    size = len(h)
    # From the right: the Green's function at the first base pair of each tail of the ladder.
    g00 = g10 = g11 = 0j
    for i in range(size - 2, -1, -2):
        m00, m11 = origin - h[i, i] + offset, origin - h[i + 1, i + 1] + offset
        m10 = -h[i + 1, i]
        if i + 2 < size:
            t00, t01 = h[i + 2, i].real, h[i + 2, i + 1].real
            t10, t11 = h[i + 3, i].real, h[i + 3, i + 1].real
            a00, a01 = g00 * t00 + g10 * t10, g00 * t01 + g10 * t11
            a10, a11 = g10 * t00 + g11 * t10, g10 * t01 + g11 * t11
            m00 -= a00 * t00 + a10 * t10
            m10 -= a00 * t01 + a10 * t11
            m11 -= a01 * t01 + a11 * t11
            # The step to the next base pair waits in the unused upper triangle.
            g[i, i + 2], g[i, i + 3], g[i + 1, i + 2], g[i + 1, i + 3] = a00, a01, a10, a11
        scale = _inverse(m00 * m11 - m10 * m10)
        g00, g10, g11 = m11 * scale, -m10 * scale, m00 * scale
        g[i, i], g[i + 1, i], g[i + 1, i + 1] = g00, g10, g11
    # From the left: each pair of rows follows from the pair above.
    for i in range(0, size - 2, 2):
        a00, a01, a10, a11 = g[i, i + 2], g[i, i + 3], g[i + 1, i + 2], g[i + 1, i + 3]
        g[i, i + 1] = g[i + 1, i]
        for b in range(i + 2):
            upper, lower = g[i, b], g[i + 1, b]
            g[i + 2, b] = a00 * upper + a01 * lower
            g[i + 3, b] = a10 * upper + a11 * lower
        g[i + 2, i + 2] += g[i + 2, i] * a00 + g[i + 2, i + 1] * a01
        g[i + 3, i + 2] += g[i + 3, i] * a00 + g[i + 3, i + 1] * a01
        g[i + 3, i + 3] += g[i + 3, i] * a10 + g[i + 3, i + 1] * a11


@_inner_kernel
def _transport(moments: Float64Array, gamma_lr: float, gamma_d: float, out: Float64Array) -> None:
    """From ∫ |G_ab|² x^m: G with voltage-temperature probes, with voltage probes, and Seebeck."""
    size = moments.shape[1]
    terminals = size + 2 if gamma_d > 0 else 2
    links = np.empty((2 * terminals, 2 * terminals))
    for kind in range(2):
        # Terminals 0 and 1 are the leads; the rest are the probes, site by site.
        for a in range(1, terminals):
            site_a, gamma_a = (a - 2, gamma_d) if a > 1 else (size - 2, gamma_lr)
            for b in range(a):
                site_b, gamma_b = (b - 2, gamma_d) if b > 1 else (size - 2 if b else 1, gamma_lr)
                i, j, scale = max(site_a, site_b), min(site_a, site_b), gamma_a * gamma_b
                links[2 * a, 2 * b] = scale * moments[0, i, j]
                # Without the first moment, heat has no bearing on charge: voltage probes.
                mixed = 0.0 if kind else scale * moments[1, i, j]
                links[2 * a + 1, 2 * b] = links[2 * a, 2 * b + 1] = mixed
                links[2 * a + 1, 2 * b + 1] = scale * moments[0 if kind else 2, i, j]
        _eliminate_probes(links)
        out[kind] = links[2, 0]
        if kind == 0:
            out[2] = links[3, 0] / links[2, 0]


@_inner_kernel
def _eliminate_probes(links: Float64Array) -> None:
    """Star-mesh steps on 2×2 blocks. A pivot is the sum of its links, so no diagonal cancels."""
    for p in range(len(links) - 2, 3, -2):
        charge, heat = links[p], links[p + 1]
        d00 = d10 = d11 = 0.0
        for b in range(0, p, 2):
            d00 += charge[b]
            d10 += 0.5 * (heat[b] + charge[b + 1])
            d11 += heat[b + 1]
        if d00 == 0:
            continue
        mean = d10 / d00
        variance = d11 - mean * d10
        for b in range(p):
            heat[b] -= mean * charge[b]
        for a in range(2, p):
            row, by_charge, by_heat = links[a], charge[a] / d00, heat[a] / variance
            for b in range(a - a % 2):
                row[b] += by_charge * charge[b] + by_heat * heat[b]


@_inner_kernel
def _diagonalise(h: ComplexArray, shift: float) -> tuple[ComplexArray, ComplexArray]:
    """Eigenvalues, and eigenvectors as columns with VᵀV = 1, by complex plane rotations.

    Several times faster than LAPACK, which cannot use the symmetry or the band. The rotations
    are not unitary and can lose digits, which the second evaluation reveals.
    """
    size = len(h)
    band, vectors = h.copy(), np.zeros((size, size), np.complex128)
    for i in range(size):
        band[i, i] += shift
        vectors[i, i] = 1
    _tridiagonalise(band, vectors)
    levels, off_diagonal = np.zeros(size, np.complex128), np.zeros(size, np.complex128)
    for i in range(size):
        levels[i] = band[i, i]
        off_diagonal[i] = band[i + 1, i] if i + 1 < size else 0j
    for first in range(size):
        for sweep in range(60):
            last = first
            while last < size - 1 and _abs2(off_diagonal[last]) > 1e-36:
                last += 1
            if last == first:
                break
            _ql_sweep(levels, off_diagonal, first, last, vectors)
            if sweep == 59:
                levels[first] = np.nan
    for i in range(size):
        levels[i] -= shift
        for j in range(i):
            vectors[i, j], vectors[j, i] = vectors[j, i], vectors[i, j]
    return levels, vectors


@_inner_kernel
def _tridiagonalise(band: ComplexArray, vectors: ComplexArray) -> None:
    """Clears the two outer diagonals, chasing each bulge that this makes off the end."""
    size = len(band)
    for start in range(size - 2):
        for distance in range(3, 1, -1):
            column, row = start, start + distance
            while row < size and _abs2(band[row, column]) > 1e-60:
                kept, cleared = band[row - 1, column], band[row, column]
                scale = _inverse(_complex_sqrt(kept * kept + cleared * cleared))
                c, s = kept * scale, cleared * scale
                # Only the lower triangle is kept, but for the corner that both loops touch.
                band[row - 1, row] = band[row, row - 1]
                for j in range(column, row + 1):
                    upper, lower = band[row - 1, j], band[row, j]
                    band[row - 1, j], band[row, j] = c * upper + s * lower, c * lower - s * upper
                for j in range(row - 1, min(size, row + 4)):
                    left, right = band[j, row - 1], band[j, row]
                    band[j, row - 1], band[j, row] = c * left + s * right, c * right - s * left
                band[row, column] = 0
                _rotate(vectors, row - 1, c, s)
                column, row = row - 1, row + 3


@_inner_kernel
def _ql_sweep(
    levels: ComplexArray, off_diagonal: ComplexArray, first: int, last: int, vectors: ComplexArray
) -> None:
    """One implicit QL step with Wilkinson's shift."""
    half_gap = 0.5 * (levels[first + 1] - levels[first])
    coupling = off_diagonal[first] * off_diagonal[first]
    root = _complex_sqrt(half_gap * half_gap + coupling)
    far = half_gap + root if _abs2(half_gap + root) > _abs2(half_gap - root) else half_gap - root
    pivot = levels[last] - levels[first] + coupling * _inverse(far)
    c, s, moved = 1 + 0j, 1 + 0j, 0j
    for i in range(last - 1, first - 1, -1):
        bulge, link = s * off_diagonal[i], c * off_diagonal[i]
        off_diagonal[i + 1] = _complex_sqrt(bulge * bulge + pivot * pivot)
        scale = _inverse(off_diagonal[i + 1])
        c, s = pivot * scale, bulge * scale
        lower = levels[i + 1] - moved
        mixed = (levels[i] - lower) * s + 2 * c * link
        moved = s * mixed
        levels[i + 1] = lower + moved
        pivot = c * mixed - link
        _rotate(vectors, i, c, -s)
    levels[first] -= moved
    off_diagonal[first], off_diagonal[last] = pivot, 0


@_inner_kernel
def _rotate(vectors: ComplexArray, i: int, c: complex, s: complex) -> None:
    for j in range(vectors.shape[1]):
        upper, lower = vectors[i, j], vectors[i + 1, j]
        vectors[i, j], vectors[i + 1, j] = c * upper + s * lower, c * lower - s * upper
