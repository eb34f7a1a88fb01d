"""Sets a few bad rows aside, where the config allows it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from wouldbe.logs import Log
from wouldbe.validation.losses import LEVEL, Gap, action_name, by_action, uneven_losses
from wouldbe.validation.rows.profile import row_findings
from wouldbe.validation.rows.rules import row_rules
from wouldbe.validation.suite import Finding

SAMPLE_ROWS = 30_000
MIN_SHIFT = 0.01  # of an outcome's standard deviation: less is harmless, however long the log


def quarantine(log: Log) -> tuple[Log, list[Finding]]:
    """Returns the log without its bad rows and their episodes or slates, if `bad_rows` allows."""
    if not (budget := log.config.bad_rows):
        return log, []
    mapping = log.mapping
    causes = " ".join(finding.fault for finding in row_findings(mapping) if finding.fault)
    values = {"view": mapping.view, "rules": row_rules(mapping), "has_units": "unit" in mapping}
    bad = mapping.log.database.table("quarantine", **values)["row_index"].to_numpy()
    share = f"{len(bad):,} of {log.rows:,} rows ({len(bad) / log.rows:.2%})"
    uneven: list[Finding] = []
    if len(bad) > budget * log.rows:
        fault = f"{share} are bad: more than `bad_rows` allows."
    else:
        fault = f"{share} were quarantined, and the result is for the others. {causes}"
        if 0 < len(bad) < log.rows:
            gaps = _gaps(by_action(log, "lost_rows", **values))
            log = log.without(bad)
            uneven += _uneven_findings(log, gaps)
    fine = "No row needed quarantine."
    return log, [Finding("quarantine", {"rows_left_out": len(bad)}, fault, fine), *uneven]


def _gaps(sums: pd.DataFrame) -> list[Gap]:
    """Losses may be few, so the plain counts must also differ, by an exact test."""
    shares = sums["size"] / sums["size"].sum()
    chance = bdtrc(sums["lost"] - 1, sums["lost"].sum(), shares)
    if not (chance < LEVEL / max(len(sums), 1)).any():
        return []
    return uneven_losses(sums.assign(weighted_squares=sums["weighted"]))


def _uneven_findings(log: Log, gaps: list[Gap]) -> Iterator[Finding]:
    """Measures how far the lost rows could move a gain, had they held an extreme outcome."""
    shift, fault = 0.0, ""
    for gap in gaps[:1]:
        outcomes = log.sample(SAMPLE_ROWS).outcomes.values()
        reach = max((np.ptp(each) / each.std() for each in outcomes if np.ptp(each)), default=1e9)
        shift = float(gap.size * reach / max(2 / np.sqrt(log.rows), MIN_SHIFT))
        fault = (
            f"Quarantine took {gap.own:.2%} of the rows for {action_name(log, gap.action)}, "
            f"against {gap.others:.2%} for the others, so the rows that are left do not compare "
            "like with like. Mend those rows: a failure or a timeout is an outcome, and needs a "
            "value, as from coalesce(column, worst)."
        )
    fine = "Quarantine fell about evenly on the actions."
    yield Finding("uneven_quarantine", {"uneven_loss_in_standard_errors": shift}, fault, fine)
