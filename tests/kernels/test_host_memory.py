from types import SimpleNamespace

import pytest

from repcheck.kernels.host_memory import available_bytes

FREE = 10_000


def version_2(group, limit, usage):
    stat = "anon 1\nactive_file 20\ninactive_file 30\nshmem 7"
    files = {"memory.max": limit, "memory.current": usage, "memory.stat": stat}
    return {f"sys/fs/cgroup/{group}/{name}": text for name, text in files.items()}


MACHINES = {
    "no control groups": ({}, FREE),
    "no limit": ({"proc/self/cgroup": "0::/", **version_2("", "max", 400)}, FREE),
    "a limit above the machine": ({"proc/self/cgroup": "0::/", **version_2("", 10**6, 400)}, FREE),
    "a container": ({"proc/self/cgroup": "0::/", **version_2("", 1000, 400)}, 650),
    "a job's limit, above its task": (
        {
            "proc/self/cgroup": "0::/slurm/job_7/task_0",
            **version_2("slurm/job_7/task_0", "max", 100),
            **version_2("slurm/job_7", 2000, 500),
            **version_2("slurm", 9000, 600),
        },
        1550,
    ),
    "a version 1 container, which sees only its own group": (
        {
            "proc/self/cgroup": "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/docker/a",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": 3000,
            "sys/fs/cgroup/memory/memory.usage_in_bytes": 1000,
            "sys/fs/cgroup/memory/memory.stat": "inactive_file 1\ntotal_inactive_file 200",
        },
        2200,
    ),
}


@pytest.mark.parametrize("machine", MACHINES)
def test_the_tightest_limit_counts(machine, tmp_path, monkeypatch):
    files, expected = MACHINES[machine]
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=FREE))
    assert available_bytes(tmp_path) == expected
