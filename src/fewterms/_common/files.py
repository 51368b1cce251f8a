"""Writing a file so that a crash or a full disk leaves the old one whole."""

import errno
import os
import secrets
import shutil
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Give the file all of `content` (text as UTF-8), or leave it as it was."""
    data = content.encode() if isinstance(content, str) else content
    check_writable(path)
    if _is_stream(Path(path)):
        Path(path).write_bytes(data)
        return
    target = Path(path).resolve()  # A link keeps pointing at the file.
    draft = target.with_name(f".fewterms-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise the OSError that writing here would, so that long work need not be started."""
    if _is_stream(Path(path)):
        return
    target = Path(path).resolve()
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, "This is a folder, not a file", os.fspath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "The folder does not exist", str(target.parent))
    for place in (target.parent, target):
        if place.exists() and not os.access(place, os.W_OK):
            raise PermissionError(errno.EACCES, "No permission to write", str(place))


def _is_stream(path: Path) -> bool:
    """A pipe or a device is written to, never replaced."""
    return path.is_fifo() or path.is_char_device()
