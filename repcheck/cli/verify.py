"""`repcheck verify`."""

from typing import Annotated

import typer

from repcheck.cli.claims import SuiteOption


def verify(
    only: Annotated[list[str] | None, typer.Option(metavar="GLOB")] = None,
    profile: str = "quick",
    seed: int = 0,
    device: str = "cpu",
    suite: SuiteOption = None,
    details: bool = False,
) -> None:
    """Verify the claims by simulation, and write the report."""
    from repcheck import verification
    from repcheck.cli.verdicts import print_verdicts

    run = verification.verify(
        verification.load_suite(suite), only=only or (), profile=profile, seed=seed, device=device
    )
    print_verdicts(run, details)
    raise typer.Exit(0 if run.passed else 1)
