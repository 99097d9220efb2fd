"""The share of the CPU that a container or a systemd unit allows, which a count of cores does not show."""

from contextlib import suppress
from math import ceil
from pathlib import Path

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def within_quota(cores: int) -> int:
    """Return how many of so many cores the process can keep busy."""
    with suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                own = Path(group.lstrip("/"))  # in a container, only the top folder may exist
                cores = min(_limited(cores, CGROUPS / controllers / each) for each in (own, *own.parents))
    return cores


def _limited(cores: int, folder: Path) -> int:
    for names in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:  # version 2, and version 1
        with suppress(OSError, ValueError):  # without a quota, the first number is "max" or -1
            quota, period = (int(word) for name in names for word in (folder / name).read_text().split())
            return min(cores, ceil(quota / period)) if quota > 0 else cores
    return cores
