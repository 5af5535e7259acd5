"""Householder reduction of symmetric matrices, one matrix per thread.

torch's LAPACK takes a batch one matrix at a time, and reads each twice per reflection. Here the
update by one reflection and the product with the next share a pass.
"""

import numpy as np

from .compiled import jit_sums

_EPS, _TINY = float(np.finfo(float).eps), float(np.finfo(float).tiny)


@jit_sums
def _sweep(
    a: np.ndarray, size: int, v: np.ndarray, w: np.ndarray, u: np.ndarray, p: np.ndarray
) -> None:
    """On the lower triangle of the leading block: A −= vwᵀ + wvᵀ, then p = Au."""
    for i in range(size):
        p[i] = 0
    whole = size - size % 4
    for i in range(0, whole, 4):
        a0, a1, a2, a3 = a[i], a[i + 1], a[i + 2], a[i + 3]
        v0, v1, v2, v3 = v[i], v[i + 1], v[i + 2], v[i + 3]
        w0, w1, w2, w3 = w[i], w[i + 1], w[i + 2], w[i + 3]
        u0, u1, u2, u3 = u[i], u[i + 1], u[i + 2], u[i + 3]
        s0 = s1 = s2 = s3 = 0.0
        for j in range(i):
            vj, wj, uj = v[j], w[j], u[j]
            e0 = a0[j] - v0 * wj - w0 * vj
            e1 = a1[j] - v1 * wj - w1 * vj
            e2 = a2[j] - v2 * wj - w2 * vj
            e3 = a3[j] - v3 * wj - w3 * vj
            a0[j], a1[j], a2[j], a3[j] = e0, e1, e2, e3
            s0, s1, s2, s3 = s0 + e0 * uj, s1 + e1 * uj, s2 + e2 * uj, s3 + e3 * uj
            p[j] += e0 * u0 + e1 * u1 + e2 * u2 + e3 * u3
        p[i], p[i + 1], p[i + 2], p[i + 3] = s0, s1, s2, s3
    for i in range(size):
        for j in range(i - i % 4 if i < whole else 0, i + 1):
            a[i, j] -= v[i] * w[j] + w[i] * v[j]
            p[i] += a[i, j] * u[j]
            p[j] += a[i, j] * u[i] if j < i else 0.0


@jit_sums
def tridiagonalise(a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The diagonal and off-diagonal of QᵀAQ. Each row of `a` is left as a u of Q = Π(I − uuᵀ)."""
    size = len(a)
    diagonal, beside = np.empty(size), np.empty(size - 1)
    v, w, u, p = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    for k in range(size - 1, 0, -1):
        row, squared = a[k], 0.0
        diagonal[k] = row[k] - 2 * v[k] * w[k]
        for j in range(k):
            u[j] = row[j] - v[k] * w[j] - w[k] * v[j]
            squared += u[j] * u[j]
        beside[k - 1] = -np.sqrt(squared) if u[k - 1] > 0 else np.sqrt(squared)
        # Below this the row is zero for every purpose, and its square has lost its digits.
        scale = 1 / np.sqrt(squared - u[k - 1] * beside[k - 1]) if squared > 1e-280 else 0.0
        u[k - 1] -= beside[k - 1]
        for j in range(k):
            row[j] = u[j] = u[j] * scale
        _sweep(a, k, v, w, u, p)
        along = 0.0
        for j in range(k):
            along += u[j] * p[j]
        for j in range(k):
            v[j], w[j] = u[j], p[j] - along / 2 * u[j]
    diagonal[0] = a[0, 0] - 2 * v[0] * w[0]
    return diagonal, beside


@jit_sums
def reflect_back(reflections: np.ndarray, vectors: np.ndarray) -> None:
    """Turn eigenvectors of the tridiagonal matrix, one per row, into those of the original."""
    for k in range(1, len(reflections)):
        u = reflections[k]
        for index in range(len(vectors)):
            vector, along = vectors[index], 0.0
            for j in range(k):
                along += u[j] * vector[j]
            for j in range(k):
                vector[j] -= along * u[j]


@jit_sums
def sum_roots(start: int, stop: int, matrices: np.ndarray, out: np.ndarray) -> None:
    """Σ√λ of each matrix, and about how far rounding moves it, without finding the λ.

    √λ = (2/π)∫ λ/(λ + s²) ds, and the pivots of the tridiagonal T + s² give the integrand's sum
    over all λ. The trapezoid rule in ln s, at four nodes a unit, is exact to rounding. It starts at
    the s whose square is the rounding of T, and its tails at both ends are geometric series.
    """
    nodes, step = 120, 1 / 4
    s, weights = np.empty(nodes), np.empty(nodes)
    for q in range(nodes):
        s[q] = 2 * np.sqrt(_EPS) * np.exp(q * step)
        weights[q] = s[q] * step / np.pi / (1 if 0 < q < nodes - 1 else 1 - np.exp(-step))
    inverse, slope = np.empty(nodes), np.empty(nodes)
    for item in range(start, stop):
        diagonal, beside = tridiagonalise(matrices[item])
        top = _TINY
        for i in range(len(diagonal)):
            top = max(top, diagonal[i] + (abs(beside[i - 1]) if i else 0.0))
        for q in range(nodes):
            inverse[q] = slope[q] = 0.0
        total = sensitivity = 0.0
        for i in range(len(diagonal)):
            own, coupling = diagonal[i] / top, (beside[i - 1] / top) ** 2 if i else 0.0
            for q in range(nodes):
                excess = own - coupling * inverse[q]  # The pivot, less s².
                slope[q] = coupling * inverse[q] ** 2 * (1 + slope[q])  # Its derivative in s².
                inverse[q] = 1 / (excess + s[q] ** 2)
                total += weights[q] * (excess - s[q] ** 2 * slope[q]) * inverse[q]
                sensitivity += weights[q] * (1 + slope[q]) * abs(inverse[q])
        out[0, item], out[1, item] = 2 * total * np.sqrt(top), _EPS * sensitivity * np.sqrt(top)
