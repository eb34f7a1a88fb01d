"""Sets a few bad rows aside, where the config allows it."""

from wouldbe.logs import Log
from wouldbe.validation.rows.profile import row_findings
from wouldbe.validation.rows.rules import row_rules
from wouldbe.validation.suite import Finding


def quarantine(log: Log) -> tuple[Log, list[Finding]]:
    """Returns the log without its bad rows and their episodes or slates, if `bad_rows` allows."""
    if not (budget := log.config.bad_rows):
        return log, []
    mapping = log.mapping
    causes = " ".join(finding.fault for finding in row_findings(mapping) if finding.fault)
    values = {"view": mapping.view, "rules": row_rules(mapping), "has_units": "unit" in mapping}
    bad = mapping.log.database.table("quarantine", **values)["row_index"].to_numpy()
    share = f"{len(bad):,} of {log.rows:,} rows ({len(bad) / log.rows:.2%})"
    if len(bad) > budget * log.rows:
        fault = f"{share} are bad: more than `bad_rows` allows."
    else:
        fault = f"{share} were quarantined, and the result is for the others. {causes}"
        log = log.without(bad) if len(bad) else log
    fine = "No row needed quarantine."
    return log, [Finding("quarantine", {"rows_left_out": len(bad)}, fault, fine)]
