"""Where a candidate came from. No test on its choices can tell, so the config must say."""

from wouldbe.logs import Log
from wouldbe.logs.expressions import log_columns_read
from wouldbe.util.wording import listing

TRANSPARENT_FORMS = "uniform", "logging", "always", "learn"
KNOWN_BEFOREHAND = "id", "time", "cluster", "episode", "step", "slate", "position"


def undeclared_source(log: Log, name: str) -> str | None:
    """Names what could hide a model fitted on these rows, unless the config rules that out."""
    policy = log.config.policies[name]
    if policy.held_out or policy.trained_until or policy.form in TRANSPARENT_FORMS:
        return None
    if not policy.sql:
        return f"its `{policy.form}`"
    unknown = log_columns_read(log.mapping.log, policy.sql) - _known_beforehand(log)
    return f"what it reads ({listing(map(repr, sorted(unknown)))})" if unknown else None


def _known_beforehand(log: Log) -> set[str]:
    config, relation = log.config, log.mapping.log
    columns = config.columns
    texts = [*columns.features, *config.segments, *(getattr(columns, k) for k in KNOWN_BEFOREHAND)]
    for pattern in filter(None, (columns.eligible, columns.logging_probs)):
        cells = (pattern.replace("{action}", action) for action in log.actions)
        texts += filter(relation.column, cells)
    return {name for text in texts if text for name in log_columns_read(relation, text)}
