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
from typing import NamedTuple

import numpy as np

from geopipe.core.types import Array
from geopipe.imagery.ortho import is_url
from geopipe.inference.blocks import Tiling
from geopipe.measures.measure import Measure

FORMAT_VERSION = 6
_COMMIT_EVERY_S = 2.0


Packed = dict[str, bytes]


class Address(NamedTuple):
    source: str
    """The measure, and the photo or the mosaic. It stays when their `key` changes."""
    key: str
    part: str = ""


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


def observation_key(
    paths: Iterable[str | Path], particulars: object, measure: Measure, tiling: Tiling
) -> str:
    """Changes with anything that would change what the measure sees. `particulars` say how the files are read."""
    how = (measure.name, measure.identity, tiling.pixel_m, tiling.margin_px)
    return fingerprint(file_stamps(paths), particulars, how)


def pack(arrays: Mapping[str, Array | None]) -> Packed:
    """Done by the workers, to keep the one writing thread free."""
    packed = {}
    for name, values in arrays.items():
        if values is not None:
            buffer = io.BytesIO()
            np.save(buffer, values, allow_pickle=False)
            # Run lengths shrink a mask as well as a search would, in a third of the time.
            squeezer = zlib.compressobj(int(name == "classes"), strategy=zlib.Z_RLE)
            packed[name] = squeezer.compress(buffer.getvalue()) + squeezer.flush()
    return packed


class Store:
    """Named arrays at addresses. A kill loses at most the last two seconds."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._committed_at = time.monotonic()
        self._in_use: set[tuple[str, str]] = set()
        connection.executescript(
            """PRAGMA auto_vacuum = FULL;
            CREATE TABLE IF NOT EXISTS arrays (
                source TEXT, key TEXT, part TEXT, name TEXT, data BLOB, PRIMARY KEY (source, key, part, name))"""
        )

    def has(self, address: Address) -> bool:
        self._in_use.add(address[:2])
        query = "SELECT 1 FROM arrays WHERE source = ? AND key = ? AND part = ?"
        return bool(self._connection.execute(query, address).fetchone())

    def put(self, address: Address, packed: Packed) -> None:
        self._connection.executemany(
            "REPLACE INTO arrays VALUES (?, ?, ?, ?, ?)",
            [(*address, *item) for item in packed.items()],
        )
        if time.monotonic() - self._committed_at > _COMMIT_EVERY_S:
            self.commit()

    def commit(self) -> None:
        self._connection.commit()
        self._committed_at = time.monotonic()

    def get(self, address: Address, name: str) -> Array | None:
        query = "SELECT data FROM arrays WHERE source = ? AND key = ? AND part = ? AND name = ?"
        row = self._connection.execute(query, (*address, name)).fetchone()
        return np.load(io.BytesIO(zlib.decompress(row[0])), allow_pickle=False) if row else None

    def key_of(self, source: str) -> str | None:
        query = "SELECT key FROM arrays WHERE source = ? ORDER BY rowid DESC"
        row = self._connection.execute(query, (source,)).fetchone()
        return str(row[0]) if row else None

    def forget_outdated(self) -> None:
        """Drop what was seen of the sources in use under any earlier key."""
        self._connection.executemany(
            "DELETE FROM arrays WHERE source = ? AND key != ?", self._in_use
        )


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
