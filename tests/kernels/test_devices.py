"""A tensor left on the host is an error even with no GPU, beside torch's meta tensors.

Fake CUDA tensors cannot be indexed in a CPU build of torch.
"""

import pytest
import torch

from repcheck.kernels import columns, dense, matrices, products, selection, shuffles, sparse


def fake(*shape, dtype=torch.float64):
    return torch.empty(shape, dtype=dtype, device="meta")


def test_a_host_tensor_is_caught():
    with pytest.raises(RuntimeError, match="device"):
        columns.shift(fake(2, 9, 5), torch.empty(2, 1, 5), fake(2), torch.float32)


def test_the_plain_kernels_stay_on_the_device():
    layer, square = fake(2, 9, 5), fake(2, 9, 9)
    orders, graph = fake(2, 4, 9, dtype=torch.int32), fake(2, 9, 3, dtype=torch.int32)
    results = [
        *columns.summarise(layer),
        *columns.shift(layer, fake(2, 1, 5), fake(2), torch.float32),
        *columns.unit_rows(layer, True),
        *selection.largest(square, fake(2, 9), 0, 3),
        selection.centred_ranks(selection.pack_triangle(square), fake(2)),
        selection.unpack_triangle(fake(2, 36), 9, torch.float32),
        matrices.norms(products.gram(layer)),
        products.relabelled_product(layer.mT, layer, orders),
        dense.contract([square] * 2, [square] * 3, orders),
        sparse.count_shared([graph] * 2, [graph], orders, True),
        shuffles.invert(orders),
    ]
    assert {result.device.type for result in results} == {"meta"}
