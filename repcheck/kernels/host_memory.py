"""The memory that this process may still take, inside a container or a scheduler's job too."""

from collections.abc import Iterator
from pathlib import Path

import psutil

# By the controller that /proc/self/cgroup names: none in version 2, "memory" in version 1.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def available_bytes(root: Path = Path("/")) -> int:
    return min([psutil.virtual_memory().available, *_cgroup_allowances(root)])


def _cgroup_allowances(root: Path) -> Iterator[int]:
    """What is left under the limit of this process's control group, and of each above it."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controller, name = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit_file, usage_file, prefix = _CGROUP_FILES[controller]
        own = Path(name.lstrip("/"))
        for group in (own, *own.parents):
            folder = root / "sys/fs/cgroup" / controller / group
            try:
                limit, usage = (int((folder / f).read_text()) for f in (limit_file, usage_file))
                kinds = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
            except (OSError, ValueError):  # The group is out of sight, or its limit is "max".
                continue
            # Cached files count as used, but give way.
            cached = sum(int(kinds.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
            yield max(0, limit - usage + cached)
