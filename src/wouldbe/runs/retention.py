"""Which snapshots `prune` must keep."""

from pathlib import Path

from wouldbe.config import Config
from wouldbe.runs.runs import Run, read_records, settings_of


def snapshots_in_use(home: Path, config: Config, file: Path, newest: int) -> set[str]:
    """Keeps this config's newest snapshots, other configs' and those of runs under way."""
    own, others = [], []
    for record in reversed(read_records(home)):
        if record.snapshot:
            is_own = _is_run_of(Run(home, record), config, file)
            if is_own:
                own.append(record.snapshot)
            if not is_own or record.status == "running":
                others.append(record.snapshot)
    return {*list(dict.fromkeys(own))[:newest], *others}


def _is_run_of(run: Run, config: Config, file: Path) -> bool:
    """A name alone does not tell, since all unnamed configs have the same one."""
    record = run.record
    if record.name != config.name:
        return False
    if record.config_file and (recorded := run.home / record.config_file).exists():
        return recorded.samefile(file)
    # The file has moved, or the record does not name it.
    if "name" in config.model_fields_set:
        return True
    then, now = run.read_settings(), settings_of(config)
    return then.get("logs") == now.get("logs") and set(then.get("policies", ())) == set(
        config.policies
    )
