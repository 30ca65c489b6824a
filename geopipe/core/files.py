"""Text and file names as users' computers make them."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from geopipe.core.errors import UnreadableFileError

# Left free to choose, the detector turns Kløvermark into Klřvermark.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decoded(data: bytes, path: Path) -> str:
    from charset_normalizer import from_bytes

    text = from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False
    ).best()
    if text is None:
        raise UnreadableFileError(f"{path} is not text that can be read. Save it as UTF-8.")
    return str(text)


def read_text(path: Path) -> str:
    return decoded(path.read_bytes(), path)


def check_name(path: str | Path) -> None:
    """GDAL, SQLite and JSON take only names that are valid Unicode."""
    shown = os.fspath(path).encode(errors="replace").decode()
    if shown != os.fspath(path):
        raise UnreadableFileError(
            f"{shown} has a letter in an old encoding in its name. Rename it."
        )


@contextmanager
def for_ogr(path: Path) -> Iterator[Path]:
    """A way to the same file that pyogrio leaves whole: off Windows, it splits a path at `!`."""
    path = path.absolute()
    if "!" not in str(path) or os.name == "nt":
        yield path
        return
    with TemporaryDirectory() as scratch:
        if "!" in path.name:
            for part in {path, *path.parent.glob(f"{glob.escape(path.stem)}.*")}:
                Path(scratch, part.name.replace("!", "_")).symlink_to(part)
            yield Path(scratch, path.name.replace("!", "_"))
        else:
            Path(scratch, "folder").symlink_to(path.parent)
            yield Path(scratch, "folder", path.name)
