"""What differs between two runs, beyond what another seed would give."""

import math
from dataclasses import dataclass

from repcheck.results.verification import CheckResult, ClaimResult, Verification


@dataclass(frozen=True)
class Difference:
    """`changed` is a changed verdict or parted intervals. The rest is only worth a note."""

    claim: str
    text: str
    changed: bool


def differences(old: Verification, new: Verification) -> list[Difference]:
    before = {claim.id: claim for claim in old.claims}
    after = {claim.id: claim for claim in new.claims}
    found = []
    for id in before | after:
        # A claim that a partial run never asked for is no difference.
        if id in before and id in after:
            found += _claim_differences(before[id], after[id])
        elif id in before and not new.only:
            found.append(Difference(id, "only in the old results", changed=True))
        elif id in after and not old.only:
            found.append(Difference(id, "only in the new results", changed=False))
    return found


def _claim_differences(old: ClaimResult, new: ClaimResult) -> list[Difference]:
    changes = []
    if old.verdict != new.verdict:
        changes.append(f"was {old.verdict}, is {new.verdict}")
    elif old.passed != new.passed:
        changes.append("failed, and now passes" if new.passed else "passed, and now fails")
    # A label that now names another parameter point is another check.
    before, after = ({(c.label, c.simulator): c for c in claim.checks} for claim in (old, new))
    for key in filter(after.__contains__, before):
        was, now = before[key], after[key]
        if was.verdict != now.verdict:
            changes.append(f"'{now.label}' was {was.verdict}, is {now.verdict}: {was}, then {now}")
        elif _parted(was, now):
            changes.append(f"'{now.label}' has parted intervals: {was}, then {now}")
    found = [Difference(new.id, text, changed=True) for text in changes]
    if unmatched := len(before.keys() ^ after.keys()):
        found.append(Difference(new.id, f"checks in only one of the two: {unmatched}", False))
    return found


def _parted(old: CheckResult, new: CheckResult) -> bool:
    if not old.error_rate or not new.error_rate:  # a worst case is no interval, and moves by seed
        return False
    lows, highs = zip(old.interval, new.interval, strict=True)
    low = max(-math.inf if end is None else end for end in lows)
    return low > min(math.inf if end is None else end for end in highs)
