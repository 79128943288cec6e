"""The most likely probabilities under linear bounds, by a primal-dual interior-point method."""

import math

import numpy as np

from arealink.method.arrays import Floats
from arealink.method.compiled import compiled, inner

SLACK = 1e-10
NEWTON_STEPS = 80


@inner
def within(p: Floats, weights: Floats, lower: Floats, upper: Floats) -> bool:
    for row in range(len(lower)):
        value = 0.0
        for level in range(len(p)):
            value += weights[row, level] * p[level]
        if not lower[row] - SLACK <= value <= upper[row] + SLACK:
            return False
    return True


@compiled
def solve(n: Floats, cost: Floats, weights: Floats, lower: Floats, upper: Floats, p: Floats, price: Floats) -> bool:
    """Maximise n . log p - cost . p over probabilities p with lower <= weights p <= upper. Tells whether p is feasible.

    `price` receives what the bounds' Lagrange multipliers add to the cost of each level.
    """
    levels, most = len(n), 2 * len(lower) + 1
    g, system, work = np.empty((most, levels)), np.empty((most, most)), np.empty((8, max(most, levels)))
    nu, s, dnu, ds, z, dp, dz, gap = work[0], work[1], work[2], work[3], work[4], work[5], work[6], work[7]
    # Row 0 is sum p = 1. Each other is g . p + s = 0, with s = 0 for an equality and s, nu > 0 for an inequality.
    rows = 1
    nu[0] = s[0] = 0.0
    for level in range(levels):
        g[0, level], p[level], z[level] = 1.0, 1.0 / levels, 1.0
    for row in range(len(lower)):
        equal = lower[row] == upper[row]
        for side in range(1 if equal else 2):
            binds = equal
            for level in range(levels):
                g[rows, level] = lower[row] - weights[row, level] if side else weights[row, level] - upper[row]
                binds = binds or g[rows, level] > 0
            nu[rows] = s[rows] = 0.0 if equal else 1.0
            rows += binds
    mu = 0.1
    for _ in range(NEWTON_STEPS):
        # At the optimum z = cost + g' nu, p z = n and s nu = 0. Newton's method follows these with mu added.
        error = 0.0
        for level in range(levels):
            gap[level] = cost[level] - z[level]
            for i in range(rows):
                gap[level] += g[i, level] * nu[i]
            dp[level] = (n[level] + mu - p[level] * gap[level]) / z[level]
            error = max(error, abs(p[level] * z[level] - n[level]), abs(p[level] * gap[level]))
        for i in range(rows):
            residual = dnu[i] = -1.0 if i == 0 else 0.0
            for level in range(levels):
                dnu[i] += g[i, level] * dp[level]
                residual += g[i, level] * p[level]
            error = max(error, abs(residual + s[i]), s[i] * nu[i])
            for j in range(i + 1):
                system[i, j] = 0.0
                for level in range(levels):
                    system[i, j] += g[i, level] * g[j, level] * p[level] / z[level]
            if s[i] > 0:
                dnu[i] += mu / nu[i]
                system[i, i] += s[i] / nu[i]
        if not error > 1e-14:
            break
        _solve_symmetric(system, dnu, rows)
        shrink = 0.99
        for level in range(levels):
            pushed = 0.0
            for i in range(rows):
                pushed += g[i, level] * dnu[i]
            dz[level] = gap[level] + pushed
            dp[level] -= p[level] + p[level] * pushed / z[level]
            shrink = max(shrink, -dp[level] / p[level], -dz[level] / z[level])
        for i in range(rows):
            ds[i] = 0.0
            if s[i] > 0:
                ds[i] = (mu - s[i] * dnu[i]) / nu[i] - s[i]
                shrink = max(shrink, -ds[i] / s[i], -dnu[i] / nu[i])
        step = 0.99 / shrink
        for level in range(levels):
            p[level] += step * dp[level]
            z[level] += step * dz[level]
        for i in range(rows):
            s[i] += step * ds[i]
            nu[i] += step * dnu[i]
        mu = max(mu * (1 - 0.9 * step), 1e-16)
    total = 0.0
    for level in range(levels):
        total += p[level]
    for level in range(levels):
        p[level] /= total
        price[level] = 0.0
        for i in range(1, rows):
            price[level] += g[i, level] * nu[i]
    return math.isfinite(total) and within(p, weights, lower, upper)


@inner
def _solve_symmetric(a: Floats, b: Floats, n: int) -> None:
    """Overwrite b with the solution, by Cholesky on the lower triangle. A redundant row gets 0."""
    for i in range(n):
        for j in range(i + 1):
            value = a[i, j]
            for k in range(j):
                value -= a[i, k] * a[j, k]
            if j < i:
                a[i, j] = value / a[j, j]
                b[i] -= a[i, j] * b[j]
            else:
                a[i, i] = math.sqrt(value) if value > 1e-15 * a[i, i] else math.inf
        b[i] /= a[i, i]
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            b[i] -= a[j, i] * b[j]
        b[i] /= a[i, i]
