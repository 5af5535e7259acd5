from collections.abc import Iterator

import numpy as np

from repcheck.verification import Curve, Mean, Panel, Part, Points, Profile, Summary, claim
from simulations.depth.maxima import (
    coin_maximum,
    coupled_maximum,
    gaussian_maximum,
    heavy_tailed_maximum,
)


def sharp_bound(m: int) -> float:
    root = np.sqrt(2 * np.log(m))
    return root + 1 / root


def simple_bound(m: int, constant: float = 3) -> float:
    return constant * np.sqrt(np.log(m))


@claim(
    "max-inequality",
    title="The largest of M sub-Gaussian scores grows no faster than √(ln M)",
    source="Gröger, Wen & Brbić 2026, Proposition C.7, equations 50 and 56",
    hypotheses=r"""Each score is integrable, and $P(S_l - \mu \ge t) \le \exp(-t^2/2\sigma^2)$
        for all $t \ge 0$. The scores may depend on each other in any way.""",
    method=r"""The mean of $(\max - \mu)/\sigma$ is set against the sharper bound, which implies
        the other, for Gaussians under four kinds of dependence (correlation 0.7), for means of 16
        coin flips ($\sigma = 1/8$), and for a coupling in which no two scores are large together.
        The control has variance 1 but heavy tails; clipping its maximum to $[0, 30]$ bounds it.""",
    core=True,
)
def max_inequality(profile: Profile) -> Iterator[Part]:
    r"""For $M \ge 2$ scores,
    $$E \max_l S_l \le \mu + \sigma\sqrt{2\ln M} + \frac{\sigma}{\sqrt{2\ln M}}
    \le \mu + 3\sigma\sqrt{\ln M}.$$"""
    sizes = profile([2, 8, 64, 256], [2, 8, 64, 256, 1024, 4096, 128**2])
    maxima = {
        dependence: [gaussian_maximum(dependence=dependence, m=m) for m in sizes]
        for dependence in ("independent", "equicorrelated", "AR(1)", "antithetic")
    }
    maxima["coin flips"] = [8 * coin_maximum(m=m, flips=16) for m in sizes]
    maxima["coupled"] = [coupled_maximum(m=m) for m in sizes]

    series = []
    for name, draws in maxima.items():
        checks = [
            Mean(
                maximum,
                at_most=sharp_bound(m),
                label=f"{name}, M={m}",
                replicates=profile(1024, 8192),
            )
            for m, maximum in zip(sizes, draws, strict=True)
        ]
        series.append(Points(name, sizes, checks))
    curve = np.geomspace(2, sizes[-1], 40)
    yield Panel(
        *series,
        Curve("3√(ln M)", curve, [simple_bound(m) for m in curve], kind="bound"),
        Curve("sharper bound", curve, [sharp_bound(m) for m in curve], kind="bound"),
        Curve("rival: √(ln M)", curve, [simple_bound(m, 1) for m in curve], kind="rival"),
        x="number of scores M",
        y="E (max − μ)/σ",
        log_x=True,
    )

    constant = Mean(
        gaussian_maximum(dependence="independent", m=64),
        at_most=simple_bound(64),
        rivals={"1 in place of 3": simple_bound(64, 1)},
        label="the constant 3, M=64",
    )
    heavy_tails = Mean(
        heavy_tailed_maximum(m=4096).map(np.clip, 0, 30),
        bounds=(0, 30),
        at_most=simple_bound(4096),
        control="Student t(3) scores, M=4096",
    )
    yield Summary(constant, heavy_tails)
