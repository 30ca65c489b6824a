"""An output folder that changes all at once or not at all, and never loses anyone's files.

A command replaces only what it wrote itself. What the user has changed since goes to `superseded/`.
"""

import shutil
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from filelock import FileLock, Timeout

from geopipe.core import journal
from geopipe.core.errors import OutputFolderError
from geopipe.core.files import check_name
from geopipe.core.manifest import (
    STATE,
    SUPERSEDED,
    Entry,
    Writer,
    file_sha256,
    files_in,
    read_manifest,
)
from geopipe.core.notes import note

_SYSTEM_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}
_ALWAYS_KEPT = (
    "prescription.gpkg",
    "exclusions.gpkg",
)  # the record of what was spread, and where not
_WAIT_FOR_PUBLISHING_S = 30
_MOST_NAMED = 5


def is_output_folder(path: Path) -> bool:
    return (path / STATE).is_dir()


class OutputFolder:
    """Get one from `open_output`, write into its `staging`, then `publish`."""

    def __init__(self, path: Path, writer: Writer) -> None:
        self.path, self._writer = path, writer
        self.state = path / STATE
        # A new name each time, since OneDrive may keep the last one from being removed.
        self._token = f"-{uuid.uuid4().hex[:8]}"
        self.staging = journal.scratch_folders(path, self._token)[0]

    def _outdated(
        self, listed: dict[str, Entry], new: list[str], replacing: Sequence[str] | None
    ) -> set[str]:
        folded = {name.casefold() for name in new}

        def is_outdated(name: str, writer: Writer | None) -> bool:
            if replacing is None and writer:
                return True
            return name.casefold() in folded or any(
                fnmatchcase(name, each) for each in replacing or ()
            )

        return {
            name
            for name, (writer, _) in listed.items()
            if writer in (self._writer, None) and is_outdated(name, writer)
        }

    def _refuse_overwriting(self, listed: dict[str, Entry], new: list[str], old: set[str]) -> None:
        folded = {name.casefold() for name in old}
        for name in sorted(set(new) - old):
            path = self.path / name
            if not path.exists():
                continue
            # Where letter case does not count, this may be our own file under its earlier name.
            if name.casefold() in folded and path.name not in (
                each.name for each in path.parent.iterdir()
            ):
                continue
            origin = (
                f"was written by `geopipe {listed[name].writer}`"
                if name in listed
                else "was not written by geopipe"
            )
            raise OutputFolderError(
                f"{path} {origin}. Move it away or choose another folder, then run again."
            )
        for name in old:
            if (self.path / f"{name}-wal").exists():
                raise journal.in_use(self.path / name)

    def publish(
        self,
        replacing: Sequence[str] | None = None,
        inputs: Collection[Path] = (),
        taken: Collection[str] = (),
    ) -> None:
        """Move the staged files in, and drop this writer's earlier ones: all, or those that match `replacing`.

        Any of the run's own `inputs` among those is kept, like a file that the user has changed.
        Files whose content was `taken` into the results are not, whoever wrote them.
        """
        new, listed = files_in(self.staging), read_manifest(self.path)
        listed |= {name: Entry(self._writer, "") for name in taken if name in new}
        old = self._outdated(listed, new, replacing)
        self._refuse_overwriting(listed, new, old)
        present = sorted(
            name for name in old if (self.path / name).is_file() and not name.startswith(STATE)
        )
        read = {path.resolve() for path in inputs}
        unknown = [name for name in present if listed[name].sha256 is None]
        changed = [
            name
            for name in present
            if (
                name not in taken
                and listed[name].sha256 not in (None, file_sha256(self.path / name))
            )
            or (self.path / name).resolve() in read
        ]
        files = {name: entry for name, entry in listed.items() if name not in old}
        for name in new:
            journal.sync(self.staging / name)
            files[name] = Entry(self._writer, file_sha256(self.staging / name))
        kept = sorted({*unknown, *changed, *old.intersection(_ALWAYS_KEPT)})
        journal.begin(self.path, journal.Swap(sorted(old), sorted(new), files, kept, self._token))
        journal.finish(self.path)
        for names, why in (
            (changed, "that you changed or gave as input"),
            (unknown, "that may hold your changes"),
        ):
            if names:
                more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
                note(
                    f"Files {why} were moved to {self.path / SUPERSEDED}: {', '.join(names[:_MOST_NAMED])}{more}."
                )


def _clear_scratch(path: Path) -> None:
    if not (path / journal.JOURNAL).exists():
        for kind in ("staging*", "outgoing*"):
            for folder in (path / STATE).glob(kind):
                shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _locked(path: Path, wait_s: float) -> Iterator[None]:
    try:
        (path / STATE).mkdir(parents=True, exist_ok=True)
        with FileLock(path / STATE / "lock", timeout=wait_s):
            try:
                if (path / journal.JOURNAL).exists():
                    journal.finish(path)
                _clear_scratch(path)
                yield
            finally:
                _clear_scratch(path)
    except Timeout as error:
        raise OutputFolderError(
            f"Another geopipe run is using {path}. Wait for it, or choose another folder."
        ) from error
    except OSError as error:
        is_whole = not (path / journal.JOURNAL).exists()
        outcome = (
            "earlier results are whole" if is_whole else "the next command finishes the results"
        )
        raise OutputFolderError(
            f"Cannot write to {path}: {error.strerror or error}. Free some space or choose another folder; {outcome}."
        ) from error


def settle(path: Path) -> None:
    """Finish what a killed run left half in place. Call it before reading anything in `path`."""
    for folder in (path, *path.absolute().parents):
        if (folder / journal.JOURNAL).exists():
            with _locked(folder, _WAIT_FOR_PUBLISHING_S):
                pass


@contextmanager
def open_output(path: Path, writer: Writer = "map") -> Iterator[OutputFolder]:
    """Lock a new folder, an empty one, or one that geopipe made. A farm may be any folder."""
    check_name(path.absolute())
    is_taken = path.is_dir() and any(item.name not in _SYSTEM_FILES for item in path.glob("*"))
    if is_taken and not is_output_folder(path) and writer != "farm":
        raise OutputFolderError(
            f"{path} holds files that geopipe did not write. Choose a new or empty folder."
        )
    folder = OutputFolder(path, writer)
    with _locked(path, 0):
        folder.staging.mkdir()
        yield folder
