"""A run's verdicts on the terminal."""

from rich.text import Text

from repcheck.cli.terminal import print_table, printable
from repcheck.results.verification import ClaimResult, Verification, format_number


def print_verdicts(run: Verification, details: bool) -> None:
    for claim in run.claims if details else ():
        _print_checks(claim)
    rows: list[list[str | Text]] = [
        [
            claim.id,
            claim.verdict,
            claim.expected,
            Text("pass", "green") if claim.passed else Text("FAIL", "bold red"),
            f"{claim.replicates:,}",
            f"{claim.seconds:.1f}",
        ]
        for claim in run.claims
    ]
    print_table(("claim", "verdict", "expected", "", "replicates", "seconds"), rows)
    for claim in run.claims:
        if not claim.passed:
            print(f"\n{claim.id} is {claim.verdict}, expected {claim.expected}")
            for problem in claim.problems:
                print(f"  {printable(problem)}")
            print(f"  repeat: {printable(run.command(claim.id))}")
    passed = sum(claim.passed for claim in run.claims)
    print(f"\n{passed} of {len(run.claims)} claims came out as expected, in {run.seconds:.0f} s.")


def _print_checks(claim: ClaimResult) -> None:
    rows = [
        (
            check.label,
            check.role,
            str(check),
            check.prediction_text,
            format_number(check.resolution),
            f"{check.replicates:,}",
            check.verdict or "",
        )
        for check in claim.checks
    ]
    header = (claim.id, "role", "estimate", "prediction", "resolution", "replicates", "verdict")
    print_table(header, rows)
    for finding in claim.findings:
        print(printable(" ".join(f"Finding: {finding.text} {finding.instead}".split())))
    print()
