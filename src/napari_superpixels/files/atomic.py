"""Outputs that appear whole or not at all."""

import errno
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

StrPath = str | os.PathLike[str]


def check_output(path: StrPath, overwrite: bool = False) -> None:
    """Raise FileExistsError if `path` exists and `overwrite` is false."""
    if not overwrite and Path(path).exists():
        raise _exists(path)


@contextmanager
def atomic_output(path: StrPath, overwrite: bool = False) -> Iterator[Path]:
    """Give a draft path to write a file or folder to, and move it to `path` on success.

    Parameters
    ----------
    path : path
        Where the output goes. Missing parent folders are made.
    overwrite : bool
        Replace an existing output. It stays untouched until the new one is complete.

    Yields
    ------
    Path
        A path with the same name, in a hidden folder beside `path` that is removed afterwards.
    """
    check_output(path, overwrite)
    target = Path(path).resolve()
    with _naming(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        # Not mkdtemp: on Windows an output would keep that folder's owner-only permissions.
        scratch = target.with_name(f"{_prefix(target)}{secrets.token_hex(4)}.partial")
        scratch.mkdir()
    try:
        draft = scratch / Path(path).name
        with _naming(path):
            yield draft
        check_output(path, overwrite)  # it may have appeared during a long write
        if target.exists() and target.is_dir() != draft.is_dir():
            kind = "folder" if target.is_dir() else "file"
            raise FileExistsError(f"{path} is a {kind}, unlike the output; choose another name")
        if draft.is_dir():
            _publish_folder(draft, target, overwrite)
        else:
            with _naming(path):
                _publish_file(draft, target, overwrite)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def remove_drafts(path: StrPath) -> None:
    """Delete what killed processes left of an output. Nothing must be writing it now."""
    target = Path(path).resolve()
    for scratch in target.parent.glob(f"{_prefix(target)}*.partial"):
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _naming(path: StrPath) -> Iterator[None]:
    """A full disk names no file, or only the draft. NumPy does not even give the cause."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        if error.errno is None and "written" in str(error):
            raise OSError(f"cannot write {path}, as the disk may be full: {error}") from error
        raise


def _prefix(target: Path) -> str:
    return f".superpixels-{zlib.crc32(os.fsencode(target.name)):08x}-"


def _publish_file(draft: Path, target: Path, overwrite: bool) -> None:
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    if not overwrite:
        try:
            os.link(draft, target)  # unlike a rename, this fails if another writer came first
        except OSError:  # or the file system has no hard links
            check_output(target)
        else:
            return
    try:
        draft.replace(target)
    except PermissionError as error:  # Windows does not replace a file that is open
        raise PermissionError(
            f"cannot replace {target}: close it in any program that has it open, such as Excel, "
            "check that it is not read-only, and try again"
        ) from error


def _publish_folder(draft: Path, target: Path, overwrite: bool) -> None:
    if not (overwrite and target.exists()):
        draft.rename(target)
        return
    # No portable call swaps two folders. The old one waits outside the scratch folder, so that it
    # survives even if it cannot be put back.
    old = draft.parent.with_suffix(".old")
    try:
        target.rename(old)
        draft.rename(target)
    except BaseException:
        if old.exists() and not target.exists():
            old.rename(target)
        raise
    shutil.rmtree(old, ignore_errors=True)


def _exists(path: StrPath) -> FileExistsError:
    return FileExistsError(f"{path} exists; pass --overwrite (overwrite=True) to replace it")
