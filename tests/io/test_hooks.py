import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import repcheck as rc

X = torch.randn(10, 4, generator=torch.Generator().manual_seed(0))


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList([nn.Linear(4, 5), nn.Linear(5, 3)])
        self.relu = nn.ReLU(inplace=True)
        self.dropout = nn.Dropout()
        self.unused = nn.Identity()

    def forward(self, x):
        for block in self.blocks:
            x = self.relu(block(x))
        return self.dropout(x)


@pytest.mark.parametrize(
    "batches",
    [X, X.split(3), DataLoader(TensorDataset(X, torch.arange(10)), batch_size=4), {"x": X}],
    ids=["tensor", "batches", "loader", "keywords"],
)
def test_outputs_survive_in_place_layers_and_shared_modules(batches, device):
    network = Network().requires_grad_(False)
    first = network.blocks[0](X)
    second = network.blocks[1](first.relu())
    expected = {
        "blocks.0": first,
        "relu": first.relu(),
        "blocks.1": second,
        "relu#2": second.relu(),
        "dropout": second.relu(),
    }
    layers = rc.collect_layers(network.to(device), batches)
    assert list(layers) == list(expected)
    for name, layer in layers.items():
        assert_allclose(layer, expected[name], atol=1e-6)


def test_the_module_and_the_input_are_left_as_they_were_even_on_failure():
    network, inputs = nn.Sequential(nn.ReLU(inplace=True), Network()), X.clone()
    network[1].dropout.eval()
    modes = [part.training for part in network.modules()]
    with pytest.raises(RuntimeError):
        rc.collect_layers(network, [inputs, X[:, :2]])
    assert [part.training for part in network.modules()] == modes
    assert not any(part._forward_hooks for part in network.modules())
    assert torch.equal(inputs, X)


def test_pooling_the_first_of_several_outputs():
    network = nn.Sequential(nn.GRU(1, 3, batch_first=True)).requires_grad_(False)
    batches = [X[:5, :, None], X[5:, :2, None]]
    with pytest.raises(ValueError, match="varies between batches"):
        rc.collect_layers(network, batches)
    layers = rc.collect_layers(network, batches, ["0"], pool=lambda h: h.mean(1))
    assert_allclose(layers["0"], torch.cat([network(x)[0].mean(1) for x in batches]), atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": ["head"]}, "no layer 'head'; its top level has: blocks.0, blocks.1"),
        ({"layers": ["unused"]}, "'unused' never ran"),
        ({"pool": lambda h: h.T}, "puts the batch first"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(ValueError, match=message):
        rc.collect_layers(Network(), X, **options)
