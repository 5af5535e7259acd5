"""Run inside a copy of the project: print, as JSON, the first claim whose numbers fail.

The arguments are the seed and then claim ids in the order to try them; `*` stands for the rest.
"""

import json
import sys
from fnmatch import filter as matching
from pathlib import Path

import repcheck
from repcheck.verification import load_suite, verify


def first_failure(seed, patterns):
    if Path(repcheck.__file__).resolve().parents[1] != Path.cwd().resolve():
        raise ImportError(f"{repcheck.__file__} was imported in place of the copy")
    suite = load_suite()
    ids = [claim.id for claim in suite.select()]
    for claim_id in dict.fromkeys(one for pattern in patterns for one in matching(ids, pattern)):
        (claim,) = verify(suite, only=[claim_id], seed=seed).claims
        # A crash fails a claim too, but would not show that its statistics can see the fault.
        crashed = [f"'{check.label}'" for check in claim.checks if check.error]
        for problem in claim.problems:
            if problem != claim.error and not any(label in problem for label in crashed):
                return {"claim": claim_id, "problem": problem}
    return None


if __name__ == "__main__":
    print(json.dumps(first_failure(int(sys.argv[1]), sys.argv[2:])))
