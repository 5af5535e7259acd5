"""A run's progress and verdicts on the terminal."""

import sys

from rich import progress as bars
from rich.console import Console
from rich.text import Text

from repcheck.cli.terminal import print_table, printable
from repcheck.results.verification import ClaimResult, Verification, format_number
from repcheck.verification.runner import Progress


class ProgressDisplay:
    """Two bars on a terminal, and in a log one line for each claim."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._bars = bars.Progress(
            bars.TextColumn("{task.description}"),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            console=console,
            transient=True,
        )
        self._live, self._logged, self._resumed = console.is_terminal, 0, False
        self._claims = self._bars.add_task("claims decided", total=None)
        self._shards = self._bars.add_task("planning", total=None)
        if self._live:
            self._bars.start()

    def show(self, progress: Progress) -> None:
        if progress.resumed and not self._resumed:
            self._resumed = True
            print("Resuming from the finished work of an earlier run.", file=sys.stderr)
        if self._live:
            self._bars.update(self._claims, total=progress.claims, completed=len(progress.finished))
            title = f"shards of round {progress.round}"
            self._bars.update(
                self._shards, description=title, total=progress.shards, completed=progress.drawn
            )
            return
        for claim in progress.finished[self._logged :]:
            self._logged += 1
            print(
                f"[{self._logged}/{progress.claims}] {claim.id}: {claim.verdict}", file=sys.stderr
            )

    def close(self) -> None:
        if self._live:
            self._bars.stop()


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
