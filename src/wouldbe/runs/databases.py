"""The SQLite databases of Prefect and MLflow in a home."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock


def sqlite_url(path: Path, driver: str = "sqlite") -> str:
    from sqlalchemy import URL

    return URL.create(driver, database=str(path)).render_as_string()


@contextmanager
def creating_database(path: Path) -> Iterator[None]:
    """Guards a library's opening of its database, which may take many transactions.

    One process does it at a time, and what an interrupted creation left is thrown away.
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
