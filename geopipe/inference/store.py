"""Observations on disk, so that no block is inferred twice."""

import hashlib
import io
import os
import sqlite3
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from geopipe.core.types import Array
from geopipe.imagery.ortho import is_url

FORMAT_VERSION = 4
_COMMIT_EVERY_S = 2.0

Record = Mapping[str, Array]


def file_stamps(paths: Iterable[str | Path]) -> list[object]:
    """What changes whenever one of the files does. A URL may change unseen, so it always has."""
    stamps: list[object] = []
    for path in map(str, paths):
        if is_url(path):
            stamps.append(uuid.uuid4().hex)
        for name in filter(os.path.exists, (path, f"{path}.msk")):
            status = os.stat(name)
            stamps.append(
                (os.path.realpath(name), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            )
    return stamps


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr((FORMAT_VERSION, parts)).encode()).hexdigest()[:20]


def pack(record: Record) -> dict[str, bytes]:
    """Done by the workers, to keep the one writing thread free."""
    packed = {}
    for name, values in record.items():
        buffer = io.BytesIO()
        np.save(buffer, values, allow_pickle=False)
        packed[name] = zlib.compress(buffer.getvalue(), level=int(name == "classes"))
    return packed


class Store:
    """Named arrays under text keys. A kill loses at most the last two seconds."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._committed_at = time.monotonic()
        connection.execute(
            "CREATE TABLE IF NOT EXISTS arrays (key TEXT, name TEXT, data BLOB, PRIMARY KEY (key, name))"
        )

    def has(self, key: str, name: str) -> bool:
        return bool(
            self._connection.execute(
                "SELECT 1 FROM arrays WHERE key = ? AND name = ?", (key, name)
            ).fetchone()
        )

    def put(self, key: str, packed: Mapping[str, bytes]) -> None:
        self._connection.executemany(
            "REPLACE INTO arrays VALUES (?, ?, ?)", [(key, *item) for item in packed.items()]
        )
        if time.monotonic() - self._committed_at > _COMMIT_EVERY_S:
            self.commit()

    def commit(self) -> None:
        self._connection.commit()
        self._committed_at = time.monotonic()

    def get(self, key: str, name: str) -> Array | None:
        row = self._connection.execute(
            "SELECT data FROM arrays WHERE key = ? AND name = ?", (key, name)
        ).fetchone()
        return np.load(io.BytesIO(zlib.decompress(row[0])), allow_pickle=False) if row else None


@contextmanager
def open_store(path: Path) -> Iterator[Store]:
    try:
        with closing(sqlite3.connect(path)) as connection:
            try:
                yield Store(connection)
            finally:
                connection.commit()
    except sqlite3.OperationalError as error:  # such as a full disk
        raise OSError(str(error)) from error
    except sqlite3.DatabaseError as error:
        path.unlink()
        raise OSError("its saved observations were damaged and have been dropped") from error
