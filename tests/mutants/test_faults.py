from dataclasses import replace

import pytest

from repcheck.verification import load_suite
from tests.mutants import run
from tests.mutants.faults import FAULTS

LIBRARY = run.ROOT / "repcheck"


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_fault_still_changes_one_line_of_the_source(fault):
    before = (LIBRARY / fault.file).read_text(encoding="utf-8").splitlines()
    after = fault.planted(LIBRARY)
    compile(after, fault.file, "exec")
    assert sum(old != new for old, new in zip(before, after.splitlines(), strict=True)) == 1


def test_suspects_are_claims():
    assert {fault.suspect for fault in FAULTS} <= {claim.id for claim in load_suite().claims}


def test_docs_list_every_fault():
    page = (run.ROOT / "docs/mutants.md").read_text(encoding="utf-8")
    assert [fault.name for fault in FAULTS if f"| {fault.name} |" not in page] == []


def test_a_fault_reaches_the_copy_and_leaves_the_source_alone():
    (fault,) = (fault for fault in FAULTS if fault.name == "CKA without centring")
    failure = run.first_failure(fault, [fault.suspect], seed=0)
    assert failure["claim"] == fault.suspect
    assert "refuted, expected supported" in failure["problem"]
    assert fault.wrong not in (LIBRARY / fault.file).read_text(encoding="utf-8")


def test_a_fault_that_no_longer_applies_is_not_caught():
    claim, text = run.outcome(replace(FAULTS[0], right="no such line"), seed=0)
    assert claim is None
    assert "`no such line` 0 times" in text


@pytest.mark.parametrize(
    ("sound_fails", "faulty_fails", "status", "message"),
    [
        (False, True, 0, "1 of 1 faults were caught"),
        (False, False, 1, "SURVIVED"),
        (True, True, 1, "Without any fault"),
    ],
)
def test_exit_status(monkeypatch, capsys, sound_fails, faulty_fails, status, message):
    def first_failure(fault, claims, seed):
        fails = faulty_fails if fault else sound_fails
        return {"claim": claims[0], "problem": "refuted"} if fails else None

    monkeypatch.setattr(run, "first_failure", first_failure)
    assert run.main(["--only", "groups ignored"]) == status
    assert message in capsys.readouterr().out
