"""The folder that holds all state, and ways to write there that survive a crash."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock


def find_home(config_folder: Path) -> Path:
    return Path(os.environ.get("WOULDBE_HOME") or config_folder / ".wouldbe").resolve()


def write_whole(path: Path, text: str) -> None:
    """Readers find the old content or the new, never a part of it."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def sqlite_url(path: Path, driver: str = "sqlite") -> str:
    from sqlalchemy import URL

    return URL.create(driver, database=str(path)).render_as_string()


@contextmanager
def creating_database(path: Path) -> Iterator[None]:
    """Guards a library's creation of its SQLite file, which takes many transactions.

    One process does it at a time, and what an interrupted one left is thrown away.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = Path(f"{path}.unfinished")
    with FileLock(f"{path}.lock"):
        if unfinished.exists():
            for suffix in ("", "-journal", "-wal", "-shm"):
                Path(f"{path}{suffix}").unlink(missing_ok=True)
        if not path.exists():
            unfinished.touch()
        yield
        unfinished.unlink(missing_ok=True)
