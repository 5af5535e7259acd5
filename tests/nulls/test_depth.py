import math

import numpy as np
import pytest
from scipy import integrate, stats

from repcheck import nulls


@pytest.mark.parametrize(
    ("m", "exact"), [(1, 0), (2, 1 / math.sqrt(math.pi)), (3, 1.5 / math.sqrt(math.pi))]
)
def test_gaussian_mean_has_its_closed_forms(m, exact):
    assert nulls.gaussian_max_mean(m) == pytest.approx(exact, abs=1e-12)


@pytest.mark.parametrize("m", [100, 10**4, 10**12])
def test_gaussian_mean_is_the_integral_of_its_quantiles(m):
    mean, _ = integrate.quad(lambda u: stats.norm.isf(-math.expm1(math.log(u) / m)), 0, 1)
    assert nulls.gaussian_max_mean(m) == pytest.approx(mean, abs=1e-7)


@pytest.mark.parametrize("m", [2, 16, 10**6])
def test_tight_bound_is_the_integral_of_the_tail_bound(m):
    kink = math.sqrt(2 * math.log(m))
    area, _ = integrate.quad(nulls.max_tail_bound, 0, 20, args=(m,), points=[kink])
    assert nulls.tight_max_mean_bound(m) == pytest.approx(area)
    assert nulls.max_tail_bound(-10, m) == 1


def test_bounds_are_ordered_at_every_size():
    for m in np.geomspace(2, 1e15, 50):
        tight, simple = nulls.tight_max_mean_bound(m), 3 * math.sqrt(math.log(m))
        assert nulls.gaussian_max_mean(m) < tight < nulls.max_mean_bound(m) < simple


@pytest.mark.parametrize("m", [2, 16, 1024])
def test_gumbel_formulas_agree_with_scipy(m):
    law = stats.gumbel_r(nulls.gumbel_location(m), 1 / math.sqrt(2 * math.log(m)))
    t = np.linspace(-4, 8, 50_001)
    np.testing.assert_allclose(nulls.gumbel_cdf(t, m), law.cdf(t), atol=1e-12)
    assert nulls.gumbel_mean(m) == pytest.approx(law.mean())
    distance = np.abs(stats.norm.cdf(t) ** m - law.cdf(t)).max()
    assert nulls.gumbel_distance(m) == pytest.approx(distance, abs=1e-6)


def test_gumbel_distance_falls_from_16_scores_on():
    distances = [nulls.gumbel_distance(m) for m in np.geomspace(16, 1e100, 60)]
    assert (np.diff(distances) < 0).all()
    assert distances[-1] < 0.01


@pytest.mark.parametrize("m", [1, -3, math.nan, math.inf])
def test_too_few_scores_are_refused(m):
    with pytest.raises(ValueError, match="at least 2"):
        nulls.max_mean_bound(m)
