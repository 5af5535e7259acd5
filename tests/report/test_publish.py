from pathlib import Path

import pytest

from repcheck.report.publish import publish
from tests.verification.suites import contents

OLD = {
    "figures/kept.svg": b"old",
    "figures/stale.svg": b"old",
    "README.md": "![a](figures/kept.svg) ![b](figures/stale.svg)",
    "results.json": "old",
}
NEW = {
    "figures/kept.svg": b"new",
    "figures/new.svg": b"new",
    "README.md": "new",
    "results.json": "new",
}


def test_stale_figures_go_and_other_files_stay(tmp_path):
    publish(tmp_path, OLD)
    (tmp_path / "figures/mine.svg").write_text("mine")
    (tmp_path / "notes.txt").write_text("mine")
    publish(tmp_path, NEW)
    found = {name: data.split()[0] for name, data in contents(tmp_path).items()}
    assert found == dict.fromkeys(NEW, b"new") | {"figures/mine.svg": b"mine", "notes.txt": b"mine"}


@pytest.mark.parametrize("name", ["README.md", "results.json", "figures/new.svg"])
def test_a_file_of_somebody_else_is_not_replaced(tmp_path, name):
    (tmp_path / "figures").mkdir()
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match="not written by repcheck"):
        publish(tmp_path, NEW)
    assert contents(tmp_path) == {name: b"mine"}


def test_a_report_checked_out_with_windows_line_ends_is_still_ours(tmp_path):
    publish(tmp_path, OLD)
    readme = tmp_path / "README.md"
    readme.write_bytes(readme.read_bytes().replace(b"\n", b"\r\n"))
    publish(tmp_path, NEW)
    assert contents(tmp_path).keys() == NEW.keys()


@pytest.mark.parametrize(
    ("method", "error"), [("write_bytes", OSError), ("replace", KeyboardInterrupt)]
)
@pytest.mark.parametrize("step", range(len(NEW)))
def test_a_failure_at_any_step_leaves_the_old_report(tmp_path, monkeypatch, method, error, step):
    publish(tmp_path, OLD)
    before, real, calls = contents(tmp_path), getattr(Path, method), iter(range(99))

    def failing(*arguments):
        if next(calls) == step:
            raise error
        return real(*arguments)

    monkeypatch.setattr(Path, method, failing)
    with pytest.raises(error):
        publish(tmp_path, NEW)
    assert contents(tmp_path) == before


def test_a_report_replaces_only_one_of_its_own_command(tmp_path):
    for files in (OLD, NEW):
        publish(tmp_path, files | {"results.json": '{"kind": "verify"}'})
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="holds the results of `repcheck verify`"):
        publish(tmp_path, OLD | {"results.json": '{"kind": "compare"}'})
    assert contents(tmp_path) == before
