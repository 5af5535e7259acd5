import os

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from safetensors.numpy import save_file

from repcheck.io.arrays import read_arrays

ARRAY = np.arange(600, dtype=np.float32).reshape(100, 6)
WRITERS = {
    "npy": lambda path: np.save(path, ARRAY),
    "npz": lambda path: np.savez_compressed(path, x=ARRAY),
    "safetensors": lambda path: save_file({"x": ARRAY}, path),
    "pt": lambda path: torch.save({"x": torch.tensor(ARRAY, requires_grad=True)}, path),
}


class MakesFolder:
    """Unpickling this makes a folder."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_in_upper_case(tmp_path, suffix):
    WRITERS[suffix](tmp_path / f"x.{suffix}")
    path = (tmp_path / f"x.{suffix}").rename(tmp_path / f"x.{suffix.upper()}")
    assert_array_equal(read_arrays(path)["x"], ARRAY)


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("kept", [0, 0.02, 0.5, 0.99, "text"])
def test_a_damaged_file_is_named_in_one_line(tmp_path, suffix, kept):
    path = tmp_path / f"modèle 1.{suffix}"
    WRITERS[suffix](path)
    content = path.read_bytes()
    path.write_bytes(b"<html>404</html>" if kept == "text" else content[: int(kept * len(content))])
    with pytest.raises(ValueError) as raised:
        read_arrays(path)
    assert str(raised.value) == f"{path} is truncated, damaged or not a .{suffix} file"


def test_nested_containers_and_bfloat16(tmp_path):
    half = torch.tensor([[1.5, -2.0]], dtype=torch.bfloat16)
    torch.save({"states": [half, half], "name": "model", "size": 7}, tmp_path / "a.pt")
    arrays = read_arrays(tmp_path / "a.pt")
    assert list(arrays) == ["states.0", "states.1"]
    assert_array_equal(arrays["states.1"], [[1.5, -2.0]])


@pytest.mark.parametrize("suffix", ["npy", "npz", "pt"])
def test_pickled_code_is_not_run(tmp_path, suffix):
    path, payload = tmp_path / f"a.{suffix}", MakesFolder(tmp_path / "ran")
    if suffix == "pt":
        torch.save({"x": payload}, path)
    else:
        {"npy": np.save, "npz": np.savez}[suffix](path, np.array([payload]))
    with pytest.raises(ValueError, match="holds Python objects"):
        read_arrays(path)
    assert not (tmp_path / "ran").exists()
