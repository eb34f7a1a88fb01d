"""Finds a unit's one outcome written on each of its rows, and has it counted once as well."""

from wouldbe.logs import Log
from wouldbe.logs.arms import counted_once
from wouldbe.util.wording import listing
from wouldbe.validation.suite import ROWS, Finding

CHECK = "repeated_outcome"
SAMPLE_ROWS = 1_000_000
FEW_UNITS = 5  # so many may agree by chance


def with_single_counts(log: Log, by: str) -> tuple[Log, list[Finding]]:
    """`by` is `unit` or `cluster`. The verdict is later held against the single count."""
    written = log.written
    shares = {
        name: _share_repeating(log, by, metric.column)
        for name in written.deciding_metrics
        if not (metric := written.metrics[name]).total and metric.per in (None, "1")
    }
    names = [name for name, share in shares.items() if not ROWS.allows({"share_repeating": share})]
    if not names:
        return log, []
    unit = written.shape.unit if by == "unit" else f"value of {log.cluster!r}"
    fault = (
        f"All rows of nearly every {unit} agree on {listing(map(repr, names))}, as they do when "
        "its one outcome is joined onto each. A verdict must also stand with that counted once."
    )
    log = log.read_as(log.config)  # a copy, since its view is about to move
    log = log.read_as(counted_once(log.mapping, written, by, names))
    return log, [Finding(CHECK, {"share_repeating": max(shares.values())}, fault)]


def _share_repeating(log: Log, by: str, column: str) -> float:
    """Units that agree by being all zero, or at the usual value as with −1 a step, say nothing."""
    relation = log.mapping.log
    [(repeating, unusual, varying)] = relation.database.run(
        "repeated_outcome",
        view=relation.view,
        key=log.mapping.columns[by],
        value=relation.bind(column, "").number,
        thinning=1 + log.rows // SAMPLE_ROWS,
    )
    telling = min(repeating, unusual)
    return float(telling / (telling + varying)) if telling > FEW_UNITS else 0.0
