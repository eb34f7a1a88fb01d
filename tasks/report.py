"""Sets the result among earlier ones, and keeps it in the home."""

from collections.abc import Mapping

from wouldbe.config import Config
from wouldbe.learning.saved import SavedPolicy
from wouldbe.report.tables import titled
from wouldbe.result import Result
from wouldbe.runs.history import history_of, nights_up_to, novelty_check
from wouldbe.runs.records import Summary
from wouldbe.runs.runs import Run, read_records
from wouldbe.tasks.stage import stage
from wouldbe.tracking.registry import save_policy
from wouldbe.util.names import file_name
from wouldbe.util.progress import logger


@stage
def add_history(run: Run, config: Config, result: Result, repeat: bool) -> Result:
    records = read_records(run.home, config.name)
    tonight = run.record.model_copy(update={"summary": Summary.of(result)})
    tables, drift = history_of(nights_up_to(tonight, records), config)
    checks = [*result.checks, novelty_check(tonight, records, repeat), *drift]
    return result.model_copy(update={"checks": checks, "tables": result.tables | titled(tables)})


@stage
def report(run: Run, result: Result, learned: Mapping[str, SavedPolicy]) -> None:
    logger.info("Writing the report")
    for name, policy in learned.items():
        save_policy(policy, run.folder / "policies" / file_name(name))
    run.keep(result)
