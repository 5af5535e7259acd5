"""A snapshot of a suite's Python files, from which every process imports it.

Importing from the snapshot means that workers need no shared folder, and that neither stale
bytecode nor an edit during the run can mix two versions of a suite.
"""

import hashlib
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any


def files_under(folder: Path) -> list[Path]:
    """Files below `folder`, leaving out hidden ones, bytecode and virtual environments."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".")
            and name != "__pycache__"
            and not Path(parent, name, "pyvenv.cfg").exists()
        ]
        found += [Path(parent, name) for name in files if not name.startswith(".")]
    return sorted(path for path in found if path.is_file())


class Sources(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    def __init__(self, root: Path, files: list[Path]) -> None:
        self.root = root
        self._packed = {str(path): zlib.compress(path.read_bytes()) for path in files}
        self.paths: dict[str, Path] = {}
        for path in files:
            parts = path.relative_to(root).with_suffix("").parts
            self.paths[".".join(parts[:-1] if parts[-1] == "__init__" else parts)] = path
        self._packages = {
            name.rsplit(".", depth)[0]
            for name in self.paths
            for depth in range(1, name.count(".") + 1)
        }
        self.top_level = {name.partition(".")[0] for name in self.paths}
        self._modules: dict[str, ModuleType] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_modules": {}}

    def digest(self) -> str:
        named = [(name, self.get_data(str(path))) for name, path in self.paths.items()]
        return hashlib.sha256(repr(named).encode()).hexdigest()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in self.paths:
            return spec_from_file_location(name, self.paths[name], loader=self)
        return ModuleSpec(name, None, is_package=True) if name in self._packages else None

    def get_filename(self, name: str) -> str:
        return str(self.paths[name])

    def get_data(self, path: str) -> bytes:
        return (
            zlib.decompress(self._packed[path]) if path in self._packed else Path(path).read_bytes()
        )

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Let the suite's modules stand in for any of the same name, and put those back after."""
        others = self._withdraw()
        sys.modules.update(self._modules)
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            self._modules = self._withdraw()
            sys.modules.update(others)

    def _withdraw(self) -> dict[str, ModuleType]:
        names = [name for name in list(sys.modules) if name.partition(".")[0] in self.top_level]
        return {name: sys.modules.pop(name) for name in names}
