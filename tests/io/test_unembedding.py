import json

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal

from repcheck.io.unembedding import load_unembedding
from tests.io.tiny_models import WORDS, save_model, save_tokenizer

MATRIX = np.arange(8, dtype=np.float16).reshape(4, 2)


def test_a_language_model_gives_its_output_rows_and_the_contexts_that_meet_them(tmp_path):
    config = transformers.GPT2Config(
        vocab_size=16, n_embd=4, n_layer=1, n_head=1, n_positions=6, tie_word_embeddings=False
    )
    model = save_model(tmp_path, config, transformers.AutoModelForCausalLM)
    save_tokenizer(tmp_path, class_token=False, unk_token="[UNK]")
    found = load_unembedding(tmp_path)
    assert_array_equal(found.matrix, model.lm_head.weight.detach()[: len(WORDS)])
    assert [found.row_of(word) for word in ["c", "c d", "zebra"]] == [WORDS.index("c"), None, None]
    logits = model(torch.zeros(1, 3, dtype=torch.long)).logits.detach()[0, :, : len(WORDS)]
    assert_allclose(found.contexts[:3] @ found.matrix.T, logits, atol=1e-6)

    np.save(tmp_path / "head.npy", model.lm_head.weight.detach())
    from_file = load_unembedding(tmp_path / "head.npy", vocabulary=tmp_path)
    assert_array_equal(from_file.matrix, found.matrix)
    assert from_file.row_of("c") == WORDS.index("c")


def test_a_masked_language_model_serves_and_an_image_model_is_refused(tmp_path):
    config = transformers.DistilBertConfig(vocab_size=len(WORDS), dim=4, n_layers=1, n_heads=1)
    model = save_model(tmp_path, config, transformers.AutoModelForMaskedLM)
    save_tokenizer(tmp_path)
    assert_array_equal(load_unembedding(tmp_path).matrix, model.vocab_projector.weight.detach())
    transformers.ViTConfig().save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="not a causal or masked language model"):
        load_unembedding(tmp_path)


@pytest.mark.parametrize(
    ("name", "text", "rows"),
    [
        ("words.txt", "\ufeffcat\r\ndog\r\ns\r\ncafé\r\n\r\n", [0, 1, 2, 3]),
        ("pieces.txt", "▁cat\n▁dog\ns\n▁café", [0, 1, None, 3]),
        ("vocab.JSON", json.dumps({"Ġdog": 0, "cat": 1, "Ġcat": 2, "s": 3}), [2, 0, None, None]),
    ],
)
def test_a_vocabulary_file_names_the_rows(tmp_path, name, text, rows):
    np.save(tmp_path / "m.npy", MATRIX)
    (tmp_path / name).write_bytes(text.encode())
    found = load_unembedding(tmp_path / "m.npy", vocabulary=tmp_path / name)
    assert [found.row_of(word) for word in ["cat", "dog", "s", "café"]] == rows


def test_a_key_chooses_the_matrix_and_words_default_to_row_numbers(tmp_path):
    np.savez(tmp_path / "m.npz", head=MATRIX, other=-MATRIX)
    with pytest.raises(ValueError, match=r"several matrices.*head, other"):
        load_unembedding(tmp_path / "m.npz")
    found = load_unembedding(tmp_path / "m.npz", key="other")
    assert_array_equal(found.matrix, -MATRIX)
    assert found.row_of("3") == 3
    with pytest.raises(ValueError, match=r"'cat' is not a row number.*--vocabulary"):
        found.row_of("cat")


@pytest.mark.parametrize(
    ("matrix", "name", "text", "message"),
    [
        (MATRIX.T, "v.txt", "a\nb", "transposed"),
        (MATRIX[0], "v.txt", "a\nb", "no numeric matrix"),
        (MATRIX * np.nan, "v.txt", "a\nb\nc\nd", "NaN"),
        (MATRIX, "v.txt", "a\nb\nc", "3 tokens.*4 rows"),
        (MATRIX, "v.json", '{"a": 0, "b"', "truncated"),
        (MATRIX, "v.json", '{"model": {}}', "map each token"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, matrix, name, text, message):
    np.save(tmp_path / "m.npy", matrix)
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        load_unembedding(tmp_path / "m.npy", vocabulary=tmp_path / name)


def test_a_tokenizer_far_smaller_than_the_matrix_is_refused(tmp_path):
    save_tokenizer(tmp_path)
    np.save(tmp_path / "m.npy", np.ones((500, 2)))
    with pytest.raises(ValueError, match=r"12 tokens.*500 rows"):
        load_unembedding(tmp_path / "m.npy", vocabulary=tmp_path)


def test_a_wrong_vocabulary_of_the_right_size_is_refused(tmp_path):
    rng = np.random.default_rng(0)
    words = [f"word{index}{ending}" for index in range(300) for ending in ("", "s")]
    matrix = rng.normal(size=(300, 16)).repeat(2, axis=0) + 0.7 * rng.normal(size=(600, 16))
    np.save(tmp_path / "m.npy", matrix)
    path = tmp_path / "words.txt"
    path.write_text("\n".join(words))
    assert load_unembedding(tmp_path / "m.npy", vocabulary=path).row_of("word1") == 2
    path.write_text("\n".join(rng.permutation(words)))
    with pytest.raises(ValueError, match="does not name the rows"):
        load_unembedding(tmp_path / "m.npy", vocabulary=path)
