"""The `repcheck` command: parsing and printing only.

Commands import the library inside their bodies, so that `--help` answers at once.
"""

import io
import sys

import typer

from repcheck.cli.check import check
from repcheck.cli.claims import list_claims
from repcheck.cli.compare import compare
from repcheck.cli.extract import extract
from repcheck.cli.geometry import geometry
from repcheck.cli.report import diff, report
from repcheck.cli.verify import verify

app = typer.Typer(
    help="Verify, calibrate and check representational similarity scores.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(verify)
app.command("list")(list_claims)
app.command()(report)
app.command()(diff)
app.command()(check)
app.command()(extract)
app.command()(compare)
app.command()(geometry)


def main() -> None:
    """Exit with 0 when all is as expected, 1 when a check failed and 2 on bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every locale has an α.
    try:
        app()
    except (ValueError, OSError) as error:
        print(f"repcheck: {error}", file=sys.stderr)
        sys.exit(2)
