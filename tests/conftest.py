import pytest


def pytest_addoption(parser):
    group = parser.getgroup("repcheck")
    group.addoption("--seed", type=int, default=0, help="seed of the theory suite")
    group.addoption("--profile", choices=["quick", "full"], default="quick", help="its profile")
    group.addoption("--device", help="torch device of the theory suite (default: cpu)")
    group.addoption("--jobs", type=int, help="its worker processes (default: one per core)")


@pytest.fixture(params=["cpu", "cpu-plain", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    """Each device present. "cpu-plain" runs the GPU's kernels on CPU tensors."""
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    if request.param == "cpu-plain":
        monkeypatch.setattr("repcheck.kernels.compiled.NUMBA_DEVICES", set())
    return request.param.removesuffix("-plain")
