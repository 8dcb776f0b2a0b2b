"""The model solved by brute force in 800-bit arithmetic, sharing no code with the solver."""

from itertools import product

from flint import acb, acb_mat, arb, arb_mat, ctx

PARTNER = dict(zip("ACGT", "TGCA", strict=True))


def exact(strand, tables, gamma_lr_mev, gamma_d_mev, temperature_k, fermi_energy_ev=None):
    """log10 G with voltage-temperature probes and with voltage probes, and Seebeck."""
    with ctx.workprec(800):
        lead, probe = arb(gamma_lr_mev) / 1000, arb(gamma_d_mev) / 1000
        fermi = tables["fermi_energy"] if fermi_energy_ev is None else fermi_energy_ev
        n = len(strand)
        # The strand is sites 0 to n − 1, and its partners follow.
        terminals = [(n, lead), (n - 1, lead)] + [(a, probe) for a in range(2 * n) if gamma_d_mev]
        h = _hamiltonian(strand, tables, fermi)
        for site, gamma in terminals:
            h[site, site] -= acb(0, gamma / 2)
        k = _moments(h, terminals, arb("8.617333262e-5") * temperature_k)
        g, heat = _eliminated(k, len(terminals), (0, 1))
        [g_voltage] = _eliminated(k, len(terminals), (0,))
        return float(g.log_base(10)), float(g_voltage.log_base(10)), float(heat / g)


def _hamiltonian(s, tables, fermi):
    n, c = len(s), [PARTNER[base] for base in s]
    h = acb_mat(2 * n, 2 * n)
    for i in range(n):
        h[i, n + i] = tables["pair"][s[i] + c[i]]
    for i in range(n - 1):
        h[i, i + 1] = tables["intra"][s[i] + s[i + 1]]
        h[n + i, n + i + 1] = tables["intra"][c[i + 1] + c[i]]
        h[i, n + i + 1] = tables["inter_55"][s[i] + c[i + 1]]
        h[n + i, i + 1] = tables["inter_33"][c[i] + s[i + 1]]
    h += h.transpose()
    for site, base in enumerate([*s, *c]):
        # Far too small to matter, but it parts the equal levels of a uniform table.
        h[site, site] = arb(tables["site"][base]) - fermi + arb(site + 2).sqrt() * 1e-60
    return h


def _moments(h, terminals, kt):
    levels, vectors = h.eig(right=True, algorithm="approx")
    vectors = vectors.mid()
    inverse = vectors.solve(vectors**0, algorithm="approx")
    z = [level.mid() / kt for level in levels]
    turn = acb(0, 1) / (2 * arb.pi())
    f0 = [-turn * (0.5 + turn * x).polygamma(1) for x in z]
    f1 = [1 + x * f for x, f in zip(z, f0, strict=True)]
    f2 = [x * f for x, f in zip(z, f1, strict=True)]
    levels, moments = range(len(z)), {}
    for m, f in enumerate((f0, f1, f2)):
        w = acb_mat(
            [
                [(f[k] - f[j].conjugate()) / (z[k] - z[j].conjugate()) for j in levels]
                for k in levels
            ]
        )
        for (i, (a, gamma_a)), (j, (b, gamma_b)) in product(enumerate(terminals), repeat=2):
            if i < j:
                r = acb_mat([[vectors[a, k] * inverse[k, b] for k in levels]])
                integral = (r * w * r.conjugate().transpose())[0, 0].real
                moments[m, i, j] = moments[m, j, i] = (gamma_a * gamma_b * integral / kt**2).mid()
    return moments


def _eliminated(k, terminals, orders):
    probes = [(m, p) for m in orders for p in range(2, terminals)]
    if not probes:
        return [k[m, 0, 1] for m in orders]

    def laplacian(m, p, q):
        return sum(k[m, p, r] for r in range(terminals) if r != p) if p == q else -k[m, p, q]

    matrix = arb_mat([[laplacian(m + j, p, q) for j, q in probes] for m, p in probes])
    potentials = matrix.solve(arb_mat([[k[m, 1, p]] for m, p in probes]), algorithm="approx")
    return [
        k[order, 0, 1] + (arb_mat([[k[order + m, 0, p] for m, p in probes]]) * potentials)[0, 0]
        for order in orders
    ]
