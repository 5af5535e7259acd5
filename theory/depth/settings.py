"""What the bounds on a maximum share: their hypothesis, and the scores they are run on."""

from repcheck.verification import Draws
from simulations.depth.maxima import coin_maximum, coupled_scores, gaussian_maximum

SUB_GAUSSIAN = r"""Assumption C.6 of the source: each of the $M$ scores is integrable, and
    $P(S_l - \mu \ge t) \le \exp(-t^2/2\sigma^2)$ for all $t \ge 0$. The scores may depend on each
    other in any way."""


def standard_maxima(m: int) -> dict[str, Draws]:
    """(max − μ)/σ for each family of m scores that meets the hypothesis."""
    gaussians = ("independent", "equicorrelated", "AR(1)", "antithetic")
    return {
        **{name: gaussian_maximum(dependence=name, m=m) for name in gaussians},
        "coin flips": 8 * coin_maximum(m=m, flips=16),
        "coupled": coupled_scores(m=m)["maximum"],
    }
