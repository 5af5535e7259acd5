"""Running claims: rounds of shards, until every check has its verdict."""

import platform
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version

import torch

import repcheck
from repcheck.results.verification import ClaimResult, Verification
from repcheck.verification.claims import Profile
from repcheck.verification.shards import draw_shard, one_thread
from repcheck.verification.suite import Suite, load_suite
from repcheck.verification.trial import Trial
from repcheck.verification.verdicts import ERROR_BUDGET


def verify(
    suite: Suite | None = None,
    *,
    only: Sequence[str] = (),
    profile: str = "quick",
    seed: int = 0,
    device: str | torch.device = "cpu",
) -> Verification:
    """Run the claims of `suite` whose ids match a pattern in `only`, or all of them."""
    started, clock = datetime.now(UTC), time.perf_counter()
    suite = suite or load_suite()
    claims, device, root = suite.select(only), torch.device(device), suite.sources.root
    results: list[ClaimResult] = []
    with suite.sources.importable(), one_thread():
        for claim in claims:
            trial = Trial(claim, Profile(profile), seed, len(suite.claims), root)
            while not trial.finished:
                shards = trial.next_shards(device)
                trial.advance(
                    [draw_shard(s, trial.simulations[s.index], device, root) for s in shards]
                )
            results.append(trial.result())
    return Verification(
        seed=seed,
        profile=profile,
        device=str(device),
        versions={"repcheck": repcheck.__version__, "python": platform.python_version()}
        | {name: version(name) for name in ("torch", "numpy", "scipy")},
        started=started.isoformat(timespec="seconds"),
        seconds=round(time.perf_counter() - clock, 1),
        error_budget=ERROR_BUDGET,
        suite=suite.name,
        only=list(only) if len(claims) < len(suite.claims) or suite.broken else [],
        claims=results,
    )
