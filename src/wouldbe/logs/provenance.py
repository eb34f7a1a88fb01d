"""Where a candidate came from. No test on its choices can tell, so the config must say."""

from wouldbe.logs import Log
from wouldbe.logs.expressions import log_columns_read
from wouldbe.logs.roles import known_before
from wouldbe.util.wording import listing

TRANSPARENT_FORMS = "uniform", "logging", "always", "learn"


def undeclared_source(log: Log, name: str) -> str | None:
    """Names what could hide a model fitted on these rows, unless the config rules that out."""
    policy = log.config.policies[name]
    if policy.held_out or policy.trained_until or policy.form in TRANSPARENT_FORMS:
        return None
    if not policy.sql:
        return f"its `{policy.form}`"
    unknown = log_columns_read(log.mapping.log, policy.sql) - known_before(log.mapping)
    return f"what it reads ({listing(map(repr, sorted(unknown)))})" if unknown else None
