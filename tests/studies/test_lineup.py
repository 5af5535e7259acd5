"""Files whose layers could pass for rows, or whose labels for a layer."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import repcheck as rc
from repcheck.io import Activations, read_activations
from repcheck.studies.lineup import load_models

N, DEPTH = 40, 7
LABELS = np.arange(N) % 5


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def save_two(arrays):
    """Two independent models, whose files hold `arrays(seed)`."""
    for seed, name in enumerate("ab"):
        np.savez(name, **arrays(seed))
    return ["a.npz", "b.npz"]


def first(files, axis=None, layers=None):
    return load_models(files, axis, layers, check_inputs=True)["a"]


@pytest.mark.parametrize("tail", [(6,), (3, 6)])
@pytest.mark.parametrize("names", [["mean", "cls"], ["mean", "cls", "max", "last"], ["feats"]])
def test_stacks_need_their_axis_and_are_each_split(names, tail):
    files = save_two(lambda seed: dict.fromkeys(names, noise(DEPTH, N, *tail, seed=seed).cumsum(0)))
    with pytest.raises(ValueError, match=r"a\.npz: .*--layer-axis"):
        rc.compare(files)
    model = first(files, 0)
    assert (model.rows, len(model.layers)) == (N, DEPTH * len(names))
    assert_array_equal(list(model.layers.values())[3], noise(DEPTH, N, *tail).cumsum(0)[3])
    assert first(files, "none").rows == DEPTH
    assert list(first(files, 0, names[0]).layers) == [f"layer_{i}" for i in range(DEPTH)]


def test_a_stack_beside_a_matrix():
    files = save_two(lambda s: {"hidden": noise(2, N, 6, seed=s), "out": noise(N, 3, seed=s)})
    with pytest.raises(ValueError, match=r"'hidden' .* may be a stack"):
        first(files)
    assert list(first(files, 0).layers) == ["hidden/layer_0", "hidden/layer_1", "out"]


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("count", [5, N, 200])
@pytest.mark.parametrize("shape", [(DEPTH, 6), (DEPTH, 3, 6), (6,)])
def test_one_array_for_each_input_is_refused(tmp_path, shape, count, axis):
    examples = noise(count, *shape)
    torch.save(list(torch.tensor(examples)), "list.pt")
    (tmp_path / "folder").mkdir()
    for index, example in enumerate(examples):
        np.save(f"folder/image{index}", example)
    for path in ("list.pt", "folder"):
        with pytest.raises(ValueError, match="may be layers or single inputs"):
            rc.compare([path, path], layer_axis=axis)


@pytest.mark.parametrize(
    "shapes",
    [
        {"stem": (N, 16, 4, 4), "body": (N, 16, 2, 2), "head": (N, 5)},
        {"stem": (N, 16, 4, 6), "body": (N, 32, 2, 3)},
        {f"layer_{i}": (N, 64, 6) for i in range(12)},
        {f"blocks.{i}.{part}": (N, 6) for i in range(24) for part in ("attn", "mlp")},
        {str(i): (N, 6) for i in range(DEPTH)},
        {str(i): (200, 64, 2) for i in range(13)},
    ],
)
def test_layers_whose_rows_are_plain_need_no_axis(shapes):
    files = save_two(lambda seed: {name: noise(*size, seed=seed) for name, size in shapes.items()})
    assert {name: layer.shape for name, layer in first(files).layers.items()} == shapes


def test_one_feature_map_has_no_layer_axis():
    files = save_two(lambda seed: {"conv": noise(N, 3, 4, 4, seed=seed)})
    with pytest.raises(ValueError, match="'none' for one layer"):
        first(files)
    assert_array_equal(first(files, "none").layers["conv"], noise(N, 3, 4, 4))
    with pytest.raises(ValueError, match="whole number or 'none'"):
        first(files, "0")


def test_a_model_with_certain_rows_settles_the_others():
    np.savez("a", **{str(i): noise(N, 64, 3, seed=i) for i in range(13)})
    np.save("stack", noise(N, DEPTH, 6))
    Activations({str(i): noise(N, 64, 2, seed=i) for i in range(13)}).save("own.npz")
    for other, axis in [("stack.npy", 1), ("own.npz", None)]:
        model = first(["a.npz", other], axis)
        assert (model.rows, len(model.layers)) == (N, 13)
    np.savez("a", mean=noise(DEPTH, N, 6), cls=noise(DEPTH, N, 6))
    with pytest.raises(ValueError, match="may be a stack"):
        first(["a.npz", "own.npz"])
    assert first(["a.npz", "own.npz"], 0).rows == N


@pytest.mark.parametrize(
    ("arrays", "why"),
    [
        ({"feats": noise(N, DEPTH, 3)}, "named `feats`"),
        ({"layer_1": noise(DEPTH, N, 3), "layer_2": noise(DEPTH, N, 3)}, "single layers"),
    ],
)
def test_an_axis_that_splits_nothing_is_refused(arrays, why):
    with pytest.raises(ValueError, match=f"0 cannot split .*{why}"):
        first(save_two(lambda _: arrays), 0)


@pytest.mark.parametrize(
    "labels", [LABELS[:, None], LABELS[:, None] * 1.0, np.eye(5)[LABELS], np.eye(5)[LABELS] > 0]
)
def test_labels_under_any_name_are_not_a_layer(labels):
    files = save_two(lambda seed: {"hidden": noise(N, 6, seed=seed), "y": labels})
    model = read_activations("a.npz")
    assert (list(model.layers), model.ignored) == (["hidden"], ("y",))
    assert rc.compare(files, "cka", rng=0).pairs[0].raw < 0.5
    assert list(first(files, layers="*").layers) == ["hidden"]
    assert list(first(files, layers=["hid*", "y"]).layers) == ["hidden", "y"]
    Activations({"hidden": noise(N, 6), "y": labels}).save("own.npz")
    assert list(read_activations("own.npz").layers) == ["hidden", "y"]


@pytest.mark.parametrize("shared", [noise(N, 1), noise(N, 4) > 0, noise(N, 9)])
def test_targets_or_inputs_that_both_files_hold_are_refused(shared):
    types = [np.float32, np.float64]
    files = save_two(lambda s: {"hidden": noise(N, 6, seed=s), "t": shared.astype(types[s])})
    with pytest.raises(ValueError, match=r"'t' of a equals 't' of b.*--layers"):
        rc.compare(files)
    assert rc.compare(files, "cka", layers="hidden", rng=0).pairs[0].raw < 0.5
    assert "equals" in repr(rc.compare(files, "cka", layers="*", rng=0))
    with pytest.raises(ValueError, match=r"no array of a\.npz matches"):
        rc.compare(files, layers="missing")


def test_a_frozen_layer_and_a_copy_of_a_model_are_compared():
    files = save_two(lambda seed: {"layer_0": noise(N, 4), "head": noise(N, 6, seed=seed)})
    for pair in (files, files[:1] * 2):
        assert rc.compare(pair, "cka", rng=0).pairs[0].raw == pytest.approx(1)
