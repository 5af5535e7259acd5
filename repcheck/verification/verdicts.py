"""From an interval to a verdict, and the split of the suite's error budget."""

from collections.abc import Iterable

from repcheck.results.verification import Relation, Verdict
from repcheck.verification.intervals import Interval

ERROR_BUDGET = 1e-6
MAX_LOOKS = 16
# Shares are fixed in advance, so that adding a claim leaves the others' numbers alone.
_CLAIM_SHARES = 64


def error_rate_per_look(claims_in_suite: int, checks_in_claim: int) -> float:
    """The chance that one look of one check may miss. Over a suite these sum to the budget."""
    shares = max(_CLAIM_SHARES, 1 << (claims_in_suite - 1).bit_length())
    return ERROR_BUDGET / (shares * checks_in_claim * MAX_LOOKS)


def judge(
    interval: Interval,
    prediction: float,
    *,
    relation: Relation = "equals",
    resolution: float | None = None,
    tolerance: float = 0.0,
) -> Verdict:
    """Refuted if the interval misses all that the prediction allows; supported if it does not,
    and it is narrower than the resolution or wholly on the right side of a bound."""
    if relation != "at_least" and interval.low > prediction + tolerance:
        return "refuted"
    if relation != "at_most" and interval.high < prediction - tolerance:
        return "refuted"
    if relation == "at_most" and interval.high <= prediction + tolerance:
        return "supported"
    if relation == "at_least" and interval.low >= prediction - tolerance:
        return "supported"
    if resolution is not None and interval.width < resolution:
        return "supported"
    return "inconclusive"


def combine(verdicts: Iterable[Verdict | None]) -> Verdict:
    """A claim's verdict from its main checks: one counterexample refutes it."""
    seen = set(verdicts)
    if "refuted" in seen:
        return "refuted"
    return "supported" if seen == {"supported"} else "inconclusive"
