import sys

import pytest

from repcheck.verification import Profile, load_suite, verify
from tests.verification.suites import TWO_CLAIMS, write_suite


@pytest.mark.parametrize("profile", ["quick", "full"])
def test_every_built_in_claim_is_stated_in_full_and_can_fail(profile):
    suite = load_suite()
    with suite.sources.importable():
        for claim in suite.select():
            plan = claim.plan(Profile(profile))
            assert all([claim.title, claim.source, claim.hypotheses, claim.method]), claim.id
            if claim.expected == "supported":
                assert any(check.rivals or check.control for check in plan.checks), claim.id
            else:
                assert any(finding.instead for finding in plan.findings), claim.id


def test_a_suite_may_have_its_own_theory_and_simulations(tmp_path):
    import simulations

    write_suite(tmp_path, "", "simulations/draws.py")
    write_suite(
        tmp_path, "from simulations.draws import basic" + TWO_CLAIMS, "theory/my_topic/a.py"
    )
    (tmp_path / "script.py").write_text("raise SystemExit('not a claim file')")
    run = verify(load_suite(tmp_path))
    assert [(c.id, c.topic, c.passed) for c in run.claims] == [
        ("mean", "my topic", True),
        ("rate", "my topic", True),
    ]
    assert sys.modules["simulations"] is simulations
    assert "simulations.draws" not in sys.modules


def test_a_package_is_a_suite(tmp_path):
    write_suite(tmp_path, "", "package/__init__.py")
    write_suite(tmp_path, "from . import basic" + TWO_CLAIMS, "package/claims.py")
    assert [claim.id for claim in load_suite(tmp_path / "package").select()] == ["mean", "rate"]


def test_a_file_with_a_byte_order_mark_and_windows_line_ends_loads(tmp_path):
    path = write_suite(tmp_path, TWO_CLAIMS, "my claims é.py") / "my claims é.py"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert verify(load_suite(tmp_path)).passed


def test_tests_and_environments_in_the_folder_are_left_alone(tmp_path):
    write_suite(tmp_path, TWO_CLAIMS)
    for name in ["test_a.py", "_b.py", ".hidden/c.py", "env/d.py"]:
        write_suite(tmp_path, "1 / 0", name)
    (tmp_path / "env/pyvenv.cfg").touch()
    assert load_suite(tmp_path).broken == {}


def test_a_broken_file_stops_the_whole_suite_but_not_a_named_claim(tmp_path):
    write_suite(tmp_path, TWO_CLAIMS)
    suite = load_suite(write_suite(tmp_path, "import no_such_module", "other.py"))
    with pytest.raises(ValueError, match=r"cannot load other.py: ModuleNotFoundError.*line \d+"):
        verify(suite)
    run = verify(suite, only=["*"])
    assert run.passed
    assert run.only == ["*"]


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("again.py", TWO_CLAIMS, "already has the id mean"),
        ("id.py", "claim('../up')", "lower-case letters"),
        ("bare.py", "claim('bare')(lambda: [])", "docstring"),
        ("random.py", "", "rename random"),
        ("numpy.py", "", "rename numpy"),
    ],
)
def test_a_bad_suite_names_the_cause(tmp_path, name, source, message):
    write_suite(write_suite(tmp_path, TWO_CLAIMS), source, name)
    with pytest.raises(ValueError, match=message):
        load_suite(tmp_path).select()


def test_claims_made_in_a_loop_are_all_found(tmp_path):
    source = """
    for power in (1, 2):
        @claim(f"power-{power}")
        def bounded(profile, power=power):
            "Statement."
            yield Always(basic()["u"] ** power, at_most=1)
    """
    run = verify(load_suite(write_suite(tmp_path, source)))
    assert [(claim.id, claim.passed) for claim in run.claims] == [
        ("power-1", True),
        ("power-2", True),
    ]
