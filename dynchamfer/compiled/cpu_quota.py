"""A container's CPU limit, which the count of cores does not show."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# The quota and its period, in version 2 of Linux's control groups and in version 1.
_QUOTA_FILES = {"": ("cpu.max",), "cpu": ("cpu.cfs_quota_us", "cpu.cfs_period_us")}


def _quotas(root: Path) -> Iterator[float]:
    for line in (root / "proc/self/cgroup").read_text(errors="replace").splitlines():
        _, controllers, path = line.split(":", 2)
        for controller in _QUOTA_FILES.keys() & controllers.split(","):
            # A limit above the group binds it too, and a container may see only the top.
            group = Path(path.lstrip("/"))
            for each in (group, *group.parents):
                folder = root / "sys/fs/cgroup" / controller / each
                with suppress(OSError, ValueError):  # No limit is a missing file, "max" or -1.
                    text = " ".join((folder / f).read_text() for f in _QUOTA_FILES[controller])
                    quota, period = map(int, text.split())
                    if quota > 0:
                        yield quota / period


def cpu_quota(root: Path = Path("/")) -> int | None:
    """How many cores' worth of time this process may use, rounded up, if there is a limit."""
    try:
        return min(map(math.ceil, _quotas(root)), default=None)
    except OSError:
        return None
