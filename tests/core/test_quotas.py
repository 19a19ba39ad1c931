import math

import pytest

from napari_superpixels.core.grid import pool, quotas
from napari_superpixels.core.image.limits import fits_in_memory, memory_limit

GB = 2**30
SYSTEMS = {
    "no control groups": (None, {}, math.inf, math.inf),
    "version 2, no limits": (
        "0::/user.slice",
        {"user.slice/memory.max": "max", "user.slice/cpu.max": "max 100000"},
        math.inf,
        math.inf,
    ),
    "version 2, a container": ("0::/", {"memory.max": GB, "cpu.max": "50000 100000"}, GB, 0.5),
    "version 2, a step of a batch job": (
        "0::/slurm/job_7/step_0",
        {
            "slurm/memory.max": 8 * GB,
            "slurm/job_7/memory.max": GB,
            "slurm/job_7/cpu.max": "100000 100000",
            "slurm/job_7/step_0/memory.max": "max",
            "slurm/job_8/memory.max": 1,
        },
        GB,
        1,
    ),
    "version 1, a container that sees only its own group": (
        "4:memory:/docker/1f\n2:cpu,cpuacct:/docker/1f\n0::/",
        {
            "memory/memory.limit_in_bytes": GB,
            "cpu/cpu.cfs_quota_us": 300000,
            "cpu/cpu.cfs_period_us": 100000,
        },
        GB,
        3,
    ),
    "version 1, nested": (
        "4:memory:/job/task\n2:cpu:/",
        {
            "memory/job/memory.limit_in_bytes": GB,
            "memory/job/task/memory.limit_in_bytes": 2**63 - 4096,
            "cpu/cpu.cfs_quota_us": -1,
            "cpu/cpu.cfs_period_us": 100000,
        },
        GB,
        math.inf,
    ),
}


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_tightest_limit_is_found(system, tmp_path, monkeypatch):
    groups, settings, memory, cores = SYSTEMS[system]
    files = {f"sys/fs/cgroup/{name}": value for name, value in settings.items()}
    for name, value in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    monkeypatch.setattr(quotas, "ROOT", tmp_path)
    monkeypatch.setattr(pool, "_cpu_quota", quotas.cpu_quota)

    assert (quotas.memory_quota(), quotas.cpu_quota()) == (memory, cores)
    assert 1 <= pool.all_cores() < cores + 1
    assert memory_limit() < math.inf
    if memory == GB:
        assert memory_limit() == GB
        assert not fits_in_memory((6000, 6000), 1, 1)
