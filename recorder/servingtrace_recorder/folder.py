"""The files on disk: their names, their permissions and the budget."""

from __future__ import annotations

import contextlib
import os
import re
import stat
import time
from typing import NamedTuple

from .settings import RUN_PATTERN, Settings

# Strict, because files with such a name are deleted.
_NAME = re.compile(rf"(servingtrace-{RUN_PATTERN}-\d+-\d+)-(\d+)\.(jsonl|deleted)")
# A reader looks at every file on every poll.
MAX_FILES = 1024
# How many streams that were deleted whole keep their mark.
MAX_MARKS = 256
# A stream that was silent for this many seconds starts a new part, so its last one is safe to delete.
IDLE = 600


def part_path(settings: Settings, stream: int, part: int) -> str:
    return os.path.join(settings.folder, f"servingtrace-{settings.run}-{os.getpid()}-{stream}-{part:06}.jsonl")


def create(settings: Settings, path: str, data: bytes) -> None:
    """Starts a file that its group can read, whatever the umask."""
    if not os.path.isdir(settings.folder):
        os.makedirs(settings.folder, 0o750, exist_ok=True)
        with contextlib.suppress(OSError):  # Some volumes have no modes.
            os.chmod(settings.folder, os.stat(settings.folder).st_mode & stat.S_ISGID | 0o750)
    _make_room(settings, path, len(data))
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o640), "wb") as file:
        with contextlib.suppress(OSError):
            os.fchmod(file.fileno(), 0o640)
        try:
            file.write(data)
            file.flush()
        except OSError:
            os.unlink(path)  # Or a full disk would gain an empty file at each attempt.
            raise


def append(settings: Settings, path: str, data: bytes) -> None:
    """Opens the file anew, so that its deletion is noticed and no child inherits a descriptor."""
    with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW), "wb") as file:
        size = os.fstat(file.fileno()).st_size
        if size + len(data) > _allowance(settings, size):
            _make_room(settings, path, size + len(data))
        file.write(data)


class _File(NamedTuple):
    stream: str
    part: int
    path: str
    size: int
    modified: float


def _list(settings: Settings, extension: str) -> list[_File]:
    """Returns the parts or the marks that the budget covers."""
    files = []
    prefix = "" if settings.budget_covers_folder else f"servingtrace-{settings.run}-"
    for name in os.listdir(settings.folder):
        match = _NAME.fullmatch(name)
        if match and match[3] == extension and name.startswith(prefix):
            path = os.path.join(settings.folder, name)
            with contextlib.suppress(FileNotFoundError):  # Other processes delete too.
                info = os.lstat(path)
                files.append(_File(match[1], int(match[2]), path, info.st_size, info.st_mtime))
    return files


def _allowance(settings: Settings, size: int) -> int:
    """How far a file may grow before its writer looks at the folder again. Every process works it out alike."""
    step = settings.budget // MAX_FILES
    return (size // step + 1) * step


def _make_room(settings: Settings, path: str, size: int) -> None:
    """Deletes the oldest other parts, until path and the growing ones fit at their allowances."""
    files = sorted(file for file in _list(settings, "jsonl") if file.path != path)
    last = {file.stream: file for file in files}
    last.pop(os.path.basename(path).rpartition("-")[0], None)
    growing = {file for file in last.values() if time.time() - file.modified < 2 * IDLE}

    def cost(file: _File) -> int:
        return _allowance(settings, file.size) if file in growing else file.size

    excess = sum(map(cost, files)) + _allowance(settings, size) - settings.budget
    count = len(files) + 1
    for file in sorted(files, key=lambda file: (file in growing, file.modified)):
        if excess <= 0 and count <= MAX_FILES:
            return
        with contextlib.suppress(PermissionError):  # Another user's.
            with contextlib.suppress(FileNotFoundError):
                _delete(settings, file)
            excess, count = excess - cost(file), count - 1
    if excess > 0 or count > MAX_FILES:
        raise OSError("the budget is taken up by files that cannot be deleted")


def _delete(settings: Settings, part: _File) -> None:
    """Leaves an empty file with the part's name and time, by which a reader knows what it has missed."""
    os.unlink(part.path)
    with contextlib.suppress(OSError):
        mark = part.path.removesuffix("jsonl") + "deleted"
        os.close(os.open(mark, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o640))
        os.utime(mark, (part.modified, part.modified))
        # A stream's last mark stands for its earlier ones.
        marks = sorted(_list(settings, "deleted"))
        last = {mark.stream: mark for mark in marks}
        kept = sorted(last.values(), key=lambda mark: mark.modified)[-MAX_MARKS:]
        for unwanted in set(marks).difference(kept):
            os.unlink(unwanted.path)
