"""The folder that holds all state, and a way to write there that survives a crash."""

import os
from pathlib import Path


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
