import pytest

from repcheck.io.text import read_groups, read_lines


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_keep_their_numbers_and_inner_separators(tmp_path, end):
    path = tmp_path / "a.txt"
    path.write_bytes(end.join(["\ufeffcafé ", " \t", "one\u2028line", ""]).encode())
    assert read_lines(path) == {1: "café", 3: "one\u2028line"}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_other_encodings_are_refused(tmp_path, encoding):
    (tmp_path / "a.txt").write_text("cafe" if "le" in encoding else "café", encoding=encoding)
    with pytest.raises(ValueError, match=r"a\.txt is not UTF-8"):
        read_lines(tmp_path / "a.txt")


def test_an_empty_file_is_refused(tmp_path):
    (tmp_path / "a.txt").write_text("\n \n")
    with pytest.raises(ValueError, match="is empty"):
        read_lines(tmp_path / "a.txt")


def test_labels_that_look_the_same_are_one_group(tmp_path):
    (tmp_path / "a.txt").write_text("le caf\u00e9\nle\u00a0cafe\u0301\n", encoding="utf-8")
    assert read_groups(tmp_path / "a.txt") == ["le café", "le café"]
