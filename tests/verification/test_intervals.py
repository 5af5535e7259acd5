import math

import numpy as np
import pytest
from scipy import stats

from repcheck.verification import intervals
from repcheck.verification.intervals import Interval
from repcheck.verification.verdicts import (
    ERROR_BUDGET,
    MAX_LOOKS,
    combine,
    error_rate_per_look,
    judge,
)


def miss_rate(interval, samples, truth):
    return np.mean([not one.low <= truth <= one.high for one in map(interval, samples)])


@pytest.mark.parametrize("successes", [0, 1, 17, 99, 100])
def test_clopper_pearson_is_scipys(successes):
    expected = stats.binomtest(successes, 100).proportion_ci(1 - 1e-4, method="exact")
    assert intervals.clopper_pearson(successes, 100, 1e-4)[1:] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("error_rate", [0.05, 1e-10])
def test_clopper_pearson_covers_every_rate(error_rate):
    counts = np.arange(301)
    _, low, high = np.array([intervals.clopper_pearson(k, 300, error_rate) for k in counts]).T
    misses = [
        stats.binom.pmf(counts, 300, rate)[(rate < low) | (rate > high)].sum()
        for rate in np.linspace(0.001, 0.999, 200)
    ]
    assert error_rate / 2 < max(misses) <= error_rate


@pytest.mark.parametrize("count", [10, 2000])
@pytest.mark.parametrize("law", [stats.bernoulli(0.5), stats.bernoulli(0.002), stats.beta(1, 20)])
def test_bounded_mean_and_variance_cover(law, count):
    samples = 3 + 2 * law.rvs((500, count), random_state=0).astype(float)
    mean, variance = 3 + 2 * law.mean(), 4 * law.var()
    assert miss_rate(lambda x: intervals.empirical_bernstein(x, (3, 5), 0.2), samples, mean) <= 0.2
    assert miss_rate(lambda x: intervals.bounded_variance(x, (3, 5), 0.2), samples, variance) <= 0.2


@pytest.mark.parametrize("rate", [0.03, 0.3, 0.5])
def test_empirical_bernstein_covers_over_all_sequences_of_coin_flips(rate):
    flips = (np.arange(2**12)[:, None] >> np.arange(12)) & 1
    chances = rate ** flips.sum(1) * (1 - rate) ** (12 - flips.sum(1))
    _, low, high = np.array([intervals.empirical_bernstein(x, (0, 1), 0.9) for x in flips]).T
    assert chances[(rate < low) | (rate > high)].sum() <= 0.9 / 16  # the grid's union is slack
    assert (high - low).min() < 1


def test_empirical_bernstein_is_near_the_normal_width_and_never_below_it():
    values = stats.beta(2, 30).rvs(200_000, random_state=0)
    normal = 2 * stats.norm.isf(1e-10 / 2) * values.std() / math.sqrt(len(values))
    assert 1 < intervals.empirical_bernstein(values, (0, 1), 1e-10).width / normal < 1.35


def test_a_sample_of_zeros_leaves_room_for_a_rare_event():
    high = intervals.empirical_bernstein(np.zeros(1000), (0, 1), 1e-6).high
    assert (1 - high) ** 1000 <= 1e-6


@pytest.mark.parametrize("law", [stats.norm(), stats.expon(), stats.chi2(1)])
def test_student_covers_at_its_rate(law):
    samples = law.rvs((3000, 500), random_state=1)
    assert 0.02 < miss_rate(lambda x: intervals.student(x, 0.05), samples, law.mean()) < 0.06


def test_student_is_scipys_on_a_symmetric_sample():
    half = stats.norm.rvs(size=50, random_state=0)
    values = np.concatenate([half, -half]) + 1
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.999)
    assert intervals.student(values, 1e-3)[1:] == pytest.approx(expected)


@pytest.mark.parametrize("values", [np.zeros(500), np.arange(8.0), np.eye(500)[0]])
def test_student_says_nothing_of_a_constant_tiny_or_very_skewed_sample(values):
    assert intervals.student(values, 1e-10).width == math.inf


@pytest.mark.parametrize("error_rate", [0.05, 1e-4])
def test_dkw_band_covers_and_is_nearly_tight(error_rate):
    exact = stats.kstwo.sf(intervals.dkw_radius(2000, error_rate), 2000)
    assert 0.9 * error_rate < exact <= error_rate


def test_ratio_holds_every_quotient():
    assert intervals.ratio(Interval(0, -1, 2), Interval(-3, -4, -2)) == (0, -1, 0.5)
    assert intervals.ratio(Interval(1, 0.5, 2), Interval(1, -1, 2)).width == math.inf


@pytest.mark.parametrize(
    ("low", "high", "options", "verdict"),
    [
        (0.9, 1.1, {"resolution": 0.3}, "supported"),
        (0.9, 1.1, {"resolution": 0.15}, "inconclusive"),
        (0.9, 1.1, {}, "inconclusive"),
        (1.1, 9.0, {"resolution": 0.3}, "refuted"),
        (0.8, 0.9, {"resolution": 0.3}, "refuted"),
        (0.8, 0.9, {"resolution": 0.3, "tolerance": 0.15}, "supported"),
        (-9.0, 0.9, {"relation": "at_most"}, "supported"),
        (0.9, 1.1, {"relation": "at_most"}, "inconclusive"),
        (0.9, 1.1, {"relation": "at_most", "resolution": 0.3}, "supported"),
        (1.1, 1.2, {"relation": "at_most", "resolution": 0.3}, "refuted"),
        (1.1, 9.0, {"relation": "at_least"}, "supported"),
        (0.8, 0.9, {"relation": "at_least"}, "refuted"),
        (math.nan, math.nan, {"resolution": 0.3}, "inconclusive"),
    ],
)
def test_verdict_rules(low, high, options, verdict):
    assert judge(Interval(low, low, high), 1.0, **options) == verdict


def test_one_refuted_check_refutes_and_no_check_supports_nothing():
    assert combine(["supported", "inconclusive", "refuted"]) == "refuted"
    assert combine(["supported", "inconclusive"]) == combine([]) == "inconclusive"


@pytest.mark.parametrize("claims", [1, 48, 64, 65, 1000])
def test_the_shares_sum_to_at_most_the_budget(claims):
    assert claims * 7 * MAX_LOOKS * error_rate_per_look(claims, 7) <= ERROR_BUDGET * (1 + 1e-12)
