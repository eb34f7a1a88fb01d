"""Candidates that saw the logged action or its outcome, and so are judged on what they knew."""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from wouldbe.config import Config
from wouldbe.kinds.base import Kind
from wouldbe.logs.chunk import Chunk
from wouldbe.policies.choices import Choice, Chooser
from wouldbe.util.wording import count, listing, number
from wouldbe.validation.counts import Draws, statistic
from wouldbe.validation.judge import Finding

CELLS = 2_000_000  # a policy's choices are a table of rows by actions
BLIND_FORMS = "uniform", "logging", "always", "learn"
# A string, a comment or a function, which name no column; else a quoted name, or a bare one.
SQL_NAME = re.compile(r"""'[^']*'|--.*|\w+\s*\(|"([^"]*)"|(\w+)""")


def later_rows(kind: Kind, chunk: Chunk) -> dict[str, int]:
    """For each policy with a `trained_until`, the rows left to judge it on."""
    judged = kind.judged(chunk)
    policies = kind.config.policies
    return {name: int(rows.sum()) for name, rows in judged.items() if policies[name].trained_until}


def cutoffs(config: Config, later: Mapping[str, int]) -> Iterator[Finding]:
    for name, rows in later.items():
        fault = (
            f"Policy '{name}' learned from rows up to {config.policies[name].trained_until}, and "
            "the log holds none later, so nothing is left to judge it on. Add later logs, or "
            "train it on an earlier period."
        )
        fine = listing(f"'{each}' on {count(rows, 'row')}" for each, rows in later.items())
        yield Finding("leak_training", rows == 0, fault, f"Judged after training: {fine}.", name)


def hindsight(config: Config, columns: list[str]) -> Iterator[Finding]:
    """Rules that name the action's column or the primary metric's."""
    after = {
        config.columns.action.casefold(): "the logged action",
        config.metrics[config.primary].column.casefold(): "the outcome",
    }
    for name, policy in config.policies.items():
        if policy.file or not (rule := policy.sql or policy.column):
            continue
        found = [quoted or bare for quoted, bare in SQL_NAME.findall(rule)]
        read = [each for each in ([rule] if rule in columns else found) if each.casefold() in after]
        what = listing(f"'{each}', {after[each.casefold()]}" for each in read[:1])
        fault = (
            f"Policy '{name}' reads {what}, which is not known when the decision is made. Use "
            "only what is known by then; the logger itself is `logging: true`."
        )
        fine = "No rule reads the logged action or its outcome."
        yield Finding("leak_rule", bool(read), fault, fine, name)


def echoes(kind: Kind, sample: Draws) -> Iterator[Finding]:
    """Policies that agree with the logged action more often than its propensities allow."""
    config, rows = kind.config, sample.rows
    names = [name for name in config.policies if kind.form(name) not in BLIND_FORMS]
    if names and (share := CELLS / (len(rows) * sample.actions)) < 1:
        rows = rows.take(np.flatnonzero(rows.split_hash <= np.quantile(rows.split_hash, share)))
        sample = Draws.of(rows, sample.actions, kind.rows)
    choose = Chooser(config, kind.actions, rows, Choice(sample.propensity))
    judged = kind.judged(rows)
    for name in names:
        counts = sample.matches(choose(name).logged, judged.get(name, np.ones(len(rows))))
        evidence = counts.evidence(sample.sample_weight.max()) - np.log10(len(names))
        fault = (
            f"Policy '{name}' agrees with the logged action "
            f"{number(counts.ratio)} times as often as the "
            "propensities allow a policy that had not seen it. If it learned from these rows, give "
            "its `trained_until` or use out-of-fold choices; if it reads something recorded after "
            "the decision, remove that. Otherwise the propensities are wrong where it acts."
        )
        fine = "No candidate agrees with the logged action more than the propensities allow."
        yield Finding("leak_candidate", statistic(float(evidence)), fault, fine, name)
