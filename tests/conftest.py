def pytest_addoption(parser):
    group = parser.getgroup("repcheck")
    group.addoption("--seed", type=int, default=0, help="seed of the theory suite")
    group.addoption("--profile", choices=["quick", "full"], default="quick", help="its profile")
    group.addoption("--device", help="torch device of the theory suite (default: cpu)")
    group.addoption("--jobs", type=int, help="its worker processes (default: one per core)")
