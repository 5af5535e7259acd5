from functools import cache

import pytest

from repcheck.verification import load_suite, verify

built_in_suite = cache(load_suite)


def pytest_generate_tests(metafunc):
    if "claim_id" in metafunc.fixturenames:
        suite = built_in_suite()
        # A file that does not load fails a test of its own, and leaves the other claims to run.
        metafunc.parametrize("claim_id", [claim.id for claim in suite.claims] + list(suite.broken))


@pytest.fixture(scope="session")
def suite():
    return built_in_suite()


@pytest.fixture(scope="session")
def verification(request, suite, emulation):
    """The selected claims, run together so that the workers stay busy."""
    selected = [
        item.callspec.params["claim_id"]
        for item in request.session.items
        if "claim_id" in getattr(item, "fixturenames", ())
    ]
    option = request.config.getoption
    return verify(
        suite,
        only=[claim_id for claim_id in selected if claim_id not in suite.broken],
        profile=option("profile"),
        seed=option("seed"),
        device=option("device") or "cpu",
        jobs=1 if emulation else option("jobs"),  # It exists in this process alone.
    )
