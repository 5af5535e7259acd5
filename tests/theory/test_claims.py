import pytest


@pytest.mark.theory
def test_claim(claim_id, suite, request):
    if claim_id in suite.broken:
        pytest.fail(suite.broken[claim_id], pytrace=False)
    run = request.getfixturevalue("verification")
    claim = next(claim for claim in run.claims if claim.id == claim_id)
    if not claim.passed:
        headline = f"{claim_id} is {claim.verdict}, expected {claim.expected}"
        lines = [headline, *claim.problems, f"repeat: {run.command(claim_id)}"]
        pytest.fail("\n".join(lines), pytrace=False)
