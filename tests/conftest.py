import pytest


def pytest_addoption(parser):
    group = parser.getgroup("repcheck")
    group.addoption("--seed", type=int, default=0, help="seed of the theory suite")
    group.addoption("--profile", choices=["quick", "full"], default="quick", help="its profile")
    group.addoption("--jobs", type=int, help="its worker processes (default: one per core)")
    group.addoption(
        "--device",
        help="torch device of the theory suite (default: cpu) and of the gpu tests (default: cuda);"
        " `emulated` takes the GPU's path with no GPU",
    )


@pytest.fixture(scope="session")
def emulation(request):
    """With `--device emulated`, the running emulation; otherwise None."""
    if request.config.getoption("device") != "emulated":
        yield None
        return
    from tests.emulated_device import emulated_device

    with emulated_device() as running:
        yield running


@pytest.fixture(params=["cpu", "cpu-plain", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    """Each device present. "cpu-plain" runs the GPU's kernels on CPU tensors."""
    import torch

    if request.param == "cpu-plain":
        monkeypatch.setattr("repcheck.kernels.compiled.NUMBA_DEVICES", set())
    if request.param != "gpu":
        return "cpu"
    if request.getfixturevalue("emulation"):
        return "emulated"
    if not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    return "cuda"
