"""Plant each fault in a copy of the library, and show which claim of the quick suite fails."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.mutants.faults import FAULTS

ROOT = Path(__file__).resolve().parents[2]


def first_failure(fault, claims, seed):
    """The first of `claims` to fail in a copy with this fault, or with none. None if all pass."""
    with tempfile.TemporaryDirectory(prefix="repcheck-mutant-") as folder:
        copy = Path(folder)
        for part in ("repcheck", "theory", "simulations"):
            # Copies keep their times, so numba's cache stays valid. Bytecode could hide a fault.
            shutil.copytree(ROOT / part, copy / part, ignore=shutil.ignore_patterns("*.pyc"))
        if fault:
            library = copy / "repcheck"
            (library / fault.file).write_text(fault.planted(library), encoding="utf-8")
        run = subprocess.run(
            [sys.executable, Path(__file__).with_name("first_failure.py"), str(seed), *claims],
            cwd=copy,
            env=os.environ | {"PYTHONPATH": folder, "OMP_NUM_THREADS": "1"},
            capture_output=True,
            encoding="utf-8",
        )
    if run.returncode:
        raise ValueError(run.stderr.strip().rpartition("\n")[2] or f"exit status {run.returncode}")
    return json.loads(run.stdout)


def outcome(fault, seed):
    """The claim that catches the fault, or None, and what to say about it."""
    try:
        failure = first_failure(fault, [fault.suspect, "*"], seed)
    except ValueError as error:
        return None, f"NOT RUN: {error}"
    if failure is None:
        return None, "SURVIVED every claim"
    return failure["claim"], "{claim}: {problem}".format(**failure)


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m tests.mutants.run", description=__doc__)
    parser.add_argument("--only", default="", metavar="TEXT", help="faults whose name holds this")
    parser.add_argument("--seed", type=int, default=0, help="seed of the theory suite")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="faults run at once")
    options = parser.parse_args(arguments)
    faults = [fault for fault in FAULTS if options.only.lower() in fault.name.lower()]
    if not faults:
        parser.error(f"no fault's name holds {options.only!r}")
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")

    # A claim that fails on the sound library would seem to catch every fault.
    def sound_failure(claims):
        failure = first_failure(None, sorted(claims), options.seed)
        if failure:
            print("Without any fault, {claim} fails: {problem}".format(**failure))
        return failure

    suspects, catchers = {fault.suspect for fault in faults}, []
    print(f"Running {len(suspects)} claims on the library as it is.", flush=True)
    if sound_failure(suspects):
        return 1
    with ThreadPoolExecutor(options.jobs) as pool:
        outcomes = pool.map(lambda fault: outcome(fault, options.seed), faults)
        for fault, (claim, text) in zip(faults, outcomes, strict=True):
            print(f"{fault.name} ({fault.file})\n    {text}", flush=True)
            catchers += [claim] if claim else []
    if (others := set(catchers) - suspects) and sound_failure(others):
        return 1
    print(f"{len(catchers)} of {len(faults)} faults were caught.")
    return int(len(catchers) < len(faults))


if __name__ == "__main__":
    sys.exit(main())
