"""The folder that holds all state, and a way to write there that survives a crash."""

import json
import os
import stat
from contextlib import suppress
from pathlib import Path

FOLDERS = ("mlartifacts", "prefect", "runs", "scratch", "store")
FILES = ("location", "looks.lock", "snapshots.lock", "mlflow.db*", "mlflow-ui.log", "ui-port")


def find_home(config_folder: Path) -> Path:
    return Path(os.environ.get("WOULDBE_HOME") or config_folder / ".wouldbe").resolve()


def open_home(home: Path) -> None:
    """Makes the home if need be, closes it to other users, and follows it if it has moved."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    _close_to_others(home)
    with suppress(OSError):  # a full or read-only disk still lets one read the history
        _follow_move(home)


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


def _close_to_others(home: Path) -> None:
    """A folder that has other uses, such as /tmp, keeps its mode. Our entries in it are closed."""
    ours = [path for pattern in (*FOLDERS, *FILES) for path in home.glob(pattern)]
    others = [path for path in home.glob("[!.]*") if path not in ours]
    if not others and not home.stat().st_mode & stat.S_ISVTX and _keep_to_owner(home):
        return
    for name in FOLDERS:
        (home / name).mkdir(mode=0o700, exist_ok=True)
    for path in ours:
        _keep_to_owner(path)


def _keep_to_owner(path: Path) -> bool:
    """Removes others' access. Returns False if the mode is not ours to change."""
    try:
        if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
            path.chmod(mode & ~0o077)
    except OSError:
        return False
    return True


def _follow_move(home: Path) -> None:
    """Each stored result names its report by an absolute path, which must lie in this home."""
    home = home.resolve()
    location, here = home / "location", home.as_uri()
    if location.exists() and location.read_bytes() == here.encode():
        return
    for pattern in ("runs/*/result.json", "mlartifacts/*/artifacts/result.json"):
        for path in home.glob(pattern):
            with suppress(ValueError, LookupError, TypeError):  # a damaged one is left as it is
                result = json.loads(path.read_bytes())
                report = str(home.joinpath(*Path(result["report"]).parts[-3:]))
                if result["report"] != report:
                    write_whole(path, json.dumps(result | {"report": report}, indent=1))
    write_whole(location, here)
