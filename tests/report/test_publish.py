import json
import shutil
from pathlib import Path

import pytest

from repcheck.report.pages import data_uri
from repcheck.report.publish import publish
from tests.verification.suites import contents, repcheck


def report(text, figures, kind="verify"):
    images = {f"figures/{name}.svg": f"{text} {name}\n".encode() for name in figures}
    return images | {
        "README.md": text + "".join(f" ![a]({name})" for name in images),
        "index.html": text + "".join(f' <img src="{data_uri(svg)}">' for svg in images.values()),
        "results.csv": text,
        "results.json": json.dumps({"format_version": 1, "kind": kind, "text": text}),
    }


OLD, NEW = report("old", ["kept", "stale"]), report("new", ["kept", "new"])


def test_stale_figures_go_and_other_files_stay(tmp_path):
    publish(tmp_path, OLD)
    (tmp_path / "figures/mine.svg").write_text("mine")
    (tmp_path / "notes.txt").write_text("mine")
    publish(tmp_path, NEW)
    found = contents(tmp_path)
    assert (found.pop("figures/mine.svg"), found.pop("notes.txt")) == (b"mine", b"mine")
    assert {name: b"new" in data for name, data in found.items()} == dict.fromkeys(NEW, True)


@pytest.mark.parametrize("name", ["README.md", "results.json", "figures/new.svg"])
def test_a_file_of_somebody_else_is_not_replaced(tmp_path, name):
    (tmp_path / "figures").mkdir()
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match="not written by repcheck"):
        publish(tmp_path, NEW)
    assert contents(tmp_path) == {name: b"mine"}


def test_a_report_checked_out_with_windows_line_ends_is_still_ours(tmp_path):
    publish(tmp_path, OLD)
    for name, data in contents(tmp_path).items():
        (tmp_path / name).write_bytes(data.replace(b"\n", b"\r\n"))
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
        publish(tmp_path, files)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="holds the results of `repcheck verify`"):
        publish(tmp_path, report("other", [], "compare"))
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["README.md", "index.html", "results.csv", "figures/kept.svg"])
@pytest.mark.parametrize("edit", [b"My notes.\n%b", b"%bMy notes."])
def test_an_edit_is_not_lost(tmp_path, name, edit):
    publish(tmp_path, OLD)
    path = tmp_path / name
    path.write_bytes(edit % path.read_bytes())
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=f"{path.name} was edited"):
        publish(tmp_path, NEW)
    assert contents(tmp_path) == before
    path.rename(tmp_path / "moved")
    publish(tmp_path, NEW)
    assert b"new" in path.read_bytes()


def test_only_figures_that_repcheck_drew_are_deleted_where_pages_have_no_checksums(tmp_path):
    publish(tmp_path, report("old", ["stale", "edited"]))
    index, readme = tmp_path / "index.html", tmp_path / "README.md"
    lines = index.read_text().splitlines()
    index.write_text("\n".join(line for line in lines if "Checksums" not in line))
    readme.write_text("![mine](figures/mine.png)\n" + readme.read_text())
    mine = {"figures/mine.png", "figures/edited.svg"}
    for name in mine:
        (tmp_path / name).write_text("mine")
    publish(tmp_path, NEW)
    assert contents(tmp_path).keys() == NEW.keys() | mine


def test_a_figure_of_somebody_else_beside_a_report_is_not_replaced(tmp_path):
    publish(tmp_path, OLD)
    (tmp_path / "figures/new.svg").write_text("mine")
    with pytest.raises(ValueError, match=r"new\.svg was not written by repcheck"):
        publish(tmp_path, NEW)


@pytest.mark.parametrize("beside_pages", [False, True])
@pytest.mark.parametrize(
    "text", ['{"format_version": 3}', '{"format_version": 1, "kind": []}', '["format_version"]']
)
def test_the_results_of_another_tool_are_not_replaced(tmp_path, text, beside_pages):
    if beside_pages:
        publish(tmp_path, OLD)
    (tmp_path / "results.json").write_text(text)
    with pytest.raises(ValueError, match=r"results\.json was not written by repcheck"):
        publish(tmp_path, NEW)
    assert (tmp_path / "results.json").read_text() == text


def test_a_redraw_never_changes_the_results_in_its_own_folder(tmp_path, capsys):
    folder = tmp_path / "report"
    shutil.copytree(Path(__file__).parents[2] / "reports/gpt2-geometry", folder)
    results = folder / "results.json"
    shutil.copy(results, folder / "old.json")
    results.write_text(json.dumps(json.loads(results.read_text()) | {"model": "newer"}))
    before = contents(folder)
    assert repcheck("report", folder / "old.json") == 2
    assert "name a folder with --out" in capsys.readouterr().err
    assert contents(folder) == before
    assert repcheck("report", folder / "old.json", "--out", tmp_path / "old") == 0
    assert repcheck("report", folder) == 0
    assert results.read_bytes() == before["results.json"]
