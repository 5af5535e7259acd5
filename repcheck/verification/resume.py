"""Finished shards on disk, so that a killed run goes on where it stopped."""

import hashlib
import os
import shutil
import time
import uuid
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import joblib
import numpy as np

from repcheck.verification.shards import Drawn, Shard
from repcheck.verification.simulators import Simulation

_KEEP_SECONDS = 14 * 24 * 3600


def default_folder() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(cache, "repcheck", "resume")


class ShardStore:
    """Shards under a digest of `conditions`, which must hold all that their numbers depend on."""

    def __init__(self, home: Path | None, conditions: object) -> None:
        self._folder = home and home / hashlib.sha1(repr(conditions).encode()).hexdigest()
        self._parameters: dict[tuple[str, int], str] = {}
        with suppress(OSError):
            for other in home.glob("[0-9a-f]" * 40) if home else ():
                if time.time() - other.stat().st_mtime > _KEEP_SECONDS:
                    shutil.rmtree(other)

    def _path(self, folder: Path, shard: Shard, simulation: Simulation) -> Path:
        # Parameters may come from outside the suite's files, such as from the environment.
        key = shard.claim, shard.index
        if key not in self._parameters:
            try:
                self._parameters[key] = joblib.hash(simulation.parameters)
            except Exception:  # what cannot be pickled cannot be recognised later
                self._parameters[key] = uuid.uuid4().hex
        name = f"{shard.index}-{self._parameters[key]}-{shard.start}-{shard.count}.npz"
        return folder / shard.claim / name

    def load(self, shard: Shard, simulation: Simulation) -> Drawn | None:
        if self._folder is None:
            return None
        try:
            with self._path(self._folder, shard, simulation).open("rb") as file:
                arrays = np.load(file)
                names = arrays["names"].tolist()
                outputs = {name: arrays[f"arr_{i}"] for i, name in enumerate(names)}
                return Drawn(shard, outputs, float(arrays["seconds"]))
        except (OSError, ValueError, EOFError, KeyError, BadZipFile):
            return None  # absent, or cut short by the kill: the archive's checksums tell

    def save(self, drawn: Drawn, simulation: Simulation) -> None:
        if self._folder is None or drawn.error:
            return
        path = self._path(self._folder, drawn.shard, simulation)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            np.savez(
                path, *drawn.outputs.values(), names=list(drawn.outputs), seconds=drawn.seconds
            )
        except OSError as error:
            self._folder = None
            warnings.warn(f"this run cannot be resumed if it is killed: {error}", stacklevel=2)

    def discard(self, claims: Iterable[str]) -> None:
        if self._folder is not None:
            for claim in claims:
                shutil.rmtree(self._folder / claim, ignore_errors=True)
            with suppress(OSError):
                self._folder.rmdir()
