import unicodedata

import pytest

from repcheck.io.concepts import read_concepts, read_word_pairs

PAIRS = [("king", "queen"), ("fiancé", "fiancée")]
CLEAN = "king queen\nfiancé fiancée\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffking queen\r\n\r\nfiancé fiancée",
        "king\tqueen\t\n  fiancé \t fiancée\n",
        "king,queen,,\n,,\nfiancé, fiancée\n",
        '"king";"queen"\n"fiancé";"fiancée"\n',
        '# male, then female\nking \u00a0 queen\n"fiancé" "fiancée"\n',
        unicodedata.normalize("NFD", CLEAN),
    ],
)
def test_pairs_are_read_however_they_were_saved(tmp_path, text):
    path = tmp_path / "pairs.txt"
    path.write_bytes(text.encode())
    assert read_word_pairs(path) == PAIRS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"king queen\n\nprince", "line 3: expected two words but found 1"),
        (b"king queen jack", "line 1: expected two words but found 3"),
        (b"# nothing yet", "no word pairs"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, content, message):
    (tmp_path / "broken.txt").write_bytes(content)
    with pytest.raises(ValueError, match=f"broken.txt.*{message}"):
        read_concepts(tmp_path)


def test_a_folder_gives_its_concepts_in_natural_order(tmp_path):
    for name in ["c10.TSV", "c2.Csv", unicodedata.normalize("NFD", "été chaud.TXT")]:
        (tmp_path / name).write_text(CLEAN, encoding="utf-8")
    for name in ["README.txt", ".DS_Store", "._c2.Csv", "Thumbs.db"]:
        (tmp_path / name).write_bytes(b"\0")
    assert list(read_concepts(tmp_path).items()) == [(n, PAIRS) for n in ["c2", "c10", "été chaud"]]


@pytest.mark.parametrize(
    ("names", "message"),
    [([], "holds no"), (["a.txt", "a.csv"], "both name"), (["a.txt", "b.xlsx"], "b.xlsx is not")],
)
def test_no_concept_goes_missing_in_silence(tmp_path, names, message):
    for name in names:
        (tmp_path / name).write_text("a b")
    with pytest.raises(ValueError, match=message):
        read_concepts(tmp_path)
