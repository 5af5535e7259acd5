"""The bound that identities are held to, and the figure that shows them against it."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from repcheck.verification import Curve, Draws, Identity, Panel, Points, Profile

_EPSILON = float(np.finfo(np.float64).eps)

Residuals = Mapping[str, Callable[[Draws], Draws] | str]

MODEL = r"$P(y \mid x) \propto \exp(\lambda(x)^\top \gamma(y))$"
PLANTED = r"""The planted model: $\gamma(y) = G z(y) + \gamma_0$ with $G$ invertible, whose columns
are the concept directions, and with the $d$ coordinates of $z$ uncorrelated over the vocabulary."""


def rounding(d: int) -> float:
    """100·d·ε: a few dozen operations on sums of d terms of order 1, before any amplification."""
    return 100 * d * _EPSILON


def conditions(profile: Profile, largest: int) -> list[float]:
    """Condition numbers from 10 to 10^largest; the quick profile keeps the ends and the middle."""
    exponents = profile({1, (1 + largest) // 2, largest}, range(1, largest + 1))
    return [10.0**exponent for exponent in sorted(exponents)]


def residual_sweep(
    profile: Profile,
    simulate: Callable[..., Draws],
    *,
    d: int,
    kappas: Sequence[float],
    power: int,
    identities: Residuals,
    controls: Residuals,
    matrix: str = "A",
) -> Panel:
    """Identities and controls at each condition number κ, against the bound 100·d·ε·κ^power.

    Each is the name of an output of `simulate` that should vanish, or a function of its draws.
    """
    runs = [simulate(d=d, condition=kappa) for kappa in kappas]
    bounds = [rounding(d) * kappa**power for kappa in kappas]
    series = []
    for name, residual in {**identities, **controls}.items():
        control = name if name in controls else ""
        checks = [
            Identity(
                run[residual] if isinstance(residual, str) else residual(run),
                bound=bound,
                label=f"{'' if control else f'{name}, '}d={d}, κ={kappa:g}",
                control=control,
                replicates=profile(64, 512),
            )
            for kappa, run, bound in zip(kappas, runs, bounds, strict=True)
        ]
        series.append(Points(f"control: {name}" if control else name, kappas, checks))
    return Panel(
        *series,
        Curve("bound 100·d·ε·κ" + "²" * (power == 2), kappas, bounds, kind="bound"),
        x=f"condition number κ of {matrix}",
        y="worst residual",
        title=f"d = {d}",
        log_x=True,
        log_y=True,
    )
