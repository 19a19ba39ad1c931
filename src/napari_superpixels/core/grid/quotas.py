"""What Linux's control groups allow this process: the least over its own group and those above.

dask, joblib and psutil read one group at most, but Slurm, systemd and Kubernetes set the limit
on a group further up.
"""

import math
from contextlib import suppress
from pathlib import Path

ROOT = Path("/")


def memory_quota() -> float:
    """In bytes; infinite if there is none."""
    names = ("memory.max", "memory.high", "memory.limit_in_bytes")
    limits = [_numbers(group / name) for group in _groups("memory") for name in names]
    return min((limit[0] for limit in limits if limit), default=math.inf)


def cpu_quota() -> float:
    """In cores; infinite if there is none."""
    names = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    shares = [[n for name in names for n in _numbers(group / name)] for group in _groups("cpu")]
    return min((share[0] / share[1] for share in shares if len(share) == 2), default=math.inf)


def _groups(controller: str) -> list[Path]:
    folders = []
    for line in _text(ROOT / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # version 2 lists none
            mount = ROOT / "sys/fs/cgroup" / (controller if controllers else "")
            innermost = Path(path.lstrip("/"))
            folders += [mount / group for group in (innermost, *innermost.parents)]
    return folders


def _numbers(path: Path) -> list[int]:
    """No limit is written as "max" or -1."""
    return [int(word) for word in _text(path).split() if word.isdigit()]


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace")
    return ""
