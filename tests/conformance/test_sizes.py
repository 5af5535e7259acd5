"""A size that would cost too much is left out, and the report says so."""

import threading
from types import SimpleNamespace

import psutil
import pytest

from repcheck.conformance.catalogue import metric_session
from tests.conformance import correct


@pytest.fixture
def run(monkeypatch):
    """One check of a correct function, on a clock and a memory that only the function moves."""
    used, seen = SimpleNamespace(seconds=0, rss=0), threading.Event()

    def memory_info(_):
        reading = SimpleNamespace(rss=used.rss)
        if reading.rss:
            seen.set()
        return reading

    monkeypatch.setattr("time.perf_counter", lambda: used.seconds)
    monkeypatch.setattr(psutil.Process, "memory_info", memory_info)
    monkeypatch.setattr("repcheck.conformance.costs.available_bytes", lambda: 16e9)

    def run(check, seconds=lambda n, d: 0, memory=lambda n, d: 0, rows=None, columns=None):
        shapes = []

        def costly(x, y):
            shapes.append((len(x), max(x.shape[1], y.shape[1])))
            used.seconds += seconds(*shapes[-1])
            seen.clear()
            used.rss = memory(*shapes[-1])
            if used.rss:
                seen.wait(5)
            used.rss = 0
            return correct.bures(x, y)

        session = metric_session(costly, "bures", None, "numpy", rows, columns, 0, False)
        return session.outcome(check), *map(max, zip(*shapes, strict=True))

    return run


@pytest.mark.parametrize(
    ("check", "shape"),
    [("row_counts", (5400, 12)), ("column_counts", (50, 5200)), ("high_rank", (864, 288))],
)
def test_a_cheap_function_gets_every_size(run, check, shape):
    outcome, rows, columns = run(check)
    assert outcome.status == "passed"
    assert rows >= shape[0]
    assert columns >= shape[1]


def test_a_slow_function_is_spared(run):
    outcome, rows, _ = run("row_counts", seconds=lambda n, d: 1e-7 * n**3)
    assert (outcome.status, rows) == ("skipped", 257)
    assert outcome.reason == (
        "layers up to 257 × 12 passed, but 521 × 12 and larger were not run "
        "(a call would take about 14.1 s; max_rows=521 runs it)"
    )


def test_a_hungry_function_is_spared(run):
    outcome, _, columns = run("column_counts", memory=lambda n, d: 8 * n * d * d * (d > 200))
    assert (outcome.status, columns) == ("skipped", 2200)
    assert "10.8 GB; max_columns=5200" in outcome.reason


def test_a_given_limit_overrides_the_cost_and_the_usual_sizes(run):
    outcome, rows, _ = run("row_counts", seconds=lambda n, d: 1e-7 * n**3, rows=12000)
    assert (outcome.status, rows) == ("passed", 12000)


@pytest.mark.parametrize("limit", [100, 1031, 2100])
def test_a_given_limit_is_the_last_size(run, limit):
    outcome, rows, _ = run("row_counts", rows=limit)
    assert (outcome.status, rows) == ("passed", limit)


def test_a_given_limit_does_not_exhaust_the_memory(run):
    outcome, rows, _ = run("row_counts", memory=lambda n, d: 100 * n * n * (n > 2000), rows=20000)
    assert (outcome.status, rows) == ("skipped", 5400)
    assert outcome.reason.endswith("(a call would take about 11.7 GB)")


def test_running_out_of_memory_is_neither_a_fault_nor_a_pass(run):
    def memory(n, d):
        if n > 2000:
            raise MemoryError
        return 0

    outcome, *_ = run("row_counts", memory=memory)
    assert outcome.status == "skipped"
    assert "2200 × 12 and larger were not run (it raised MemoryError)" in outcome.reason
