import json

import pytest
import torch
from safetensors.torch import load_file, save_file

from repcheck.io.pretrained import load_model, load_tokenizer
from tests.io.test_arrays import MakesFolder
from tests.io.tiny_models import save_bert


@pytest.fixture
def folder(tmp_path):
    save_bert(tmp_path)
    return tmp_path


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_models_own_code_is_not_run(folder):
    (folder / "custom.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    edit_config(folder, auto_map={"AutoConfig": "custom.Config", "AutoModel": "custom.Model"})
    assert type(load_model(folder)).__name__ == "BertModel"
    edit_config(folder, model_type="custom-architecture")
    with pytest.raises(ValueError, match="needs its own code"):
        load_model(folder)
    assert not (folder / "ran").exists()


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation"])
def test_a_configuration_does_not_choose_the_attention_code(folder, key):
    edit_config(folder, **{key: "eager"})
    assert load_model(folder).config._attn_implementation == "sdpa"


def test_pickled_code_in_the_weights_is_not_run(folder):
    (folder / "model.safetensors").unlink()
    torch.save({"weight": MakesFolder(folder / "ran")}, folder / "pytorch_model.bin")
    with pytest.raises(ValueError, match="could run code"):
        load_model(folder)
    assert not (folder / "ran").exists()


def test_missing_weights_are_not_made_up(folder):
    weights = load_file(folder / "model.safetensors")
    kept = {key: value.clone() for key, value in weights.items() if "layer.1" not in key}
    save_file(kept, folder / "model.safetensors")
    with pytest.raises(ValueError, match="lacks 16 of the weights"):
        load_model(folder)


def test_a_missing_tokenizer_is_not_made_up(folder):
    for path in folder.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(ValueError, match="no tokenizer files"):
        load_tokenizer(folder)


def test_truncated_weights_give_one_line(folder):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match=r"\Acannot load the model of [^\n]*\Z"):
        load_model(folder)
