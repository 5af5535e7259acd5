"""Small suites on disk, and the command line in this process."""

import sys
from dataclasses import replace
from textwrap import dedent

import pytest

from repcheck.cli import main
from repcheck.verification import load_suite, verify

HEADER = """
import os, signal, time
from pathlib import Path

import numpy as np
import torch
from scipy import stats

from repcheck.verification import *


@simulator(size=1)
def basic(count, stream):
    return {"u": stream.uniform(count), "z": stream.normal(count)}

"""

TWO_CLAIMS = """
@claim("mean", source="derived")
def mean(profile):
    "A uniform has mean $1/2$."
    u = basic()["u"]
    yield Mean(u, bounds=(0, 1), equals=0.5, resolution=profile(0.08, 0.04), rivals={"0.6": 0.6})
    yield Mean(u**2, bounds=(0, 1), equals=0.5, resolution=0.05, control="squared")


@claim("rate", expected="refuted")
def rate():
    "A uniform is rarely small."
    small = Rate(basic()["u"] < 0.4, at_most=0.05, resolution=0.1)
    yield Finding(lambda result: f"The rate is {result}.", small, instead="Count them.")
"""


def write_suite(folder, source, name="claims.py"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(HEADER + dedent(source), encoding="utf-8")
    return folder


def run_claim(folder, *lines, expected="supported", extra="", **options):
    """The result of one claim whose body is `lines`, with `u` uniform and `z` normal."""
    body = "\n    ".join(['"Statement."', "s = basic(); u, z = s['u'], s['z']", *lines])
    source = f"{dedent(extra)}\n@claim('one', expected={expected!r})\ndef one():\n    {body}\n"
    return verify(load_suite(write_suite(folder, source)), **options).claims[0]


def numbers(run):
    """All of a run's results but its times."""
    return [replace(claim, seconds=0) for claim in run.claims]


def repcheck(*arguments):
    """The exit status of the command."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as exit:
        patch.setattr(sys, "argv", ["repcheck", *map(str, arguments)])
        main()
    return exit.value.code


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
