"""What must hold on every row, as SQL conditions on the coded view."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from wouldbe.config import Policy
from wouldbe.logs.actions import GAP_WORDS
from wouldbe.logs.database import literal
from wouldbe.logs.mapping import Mapping
from wouldbe.logs.parts import LOGGING_FILE, policy_file
from wouldbe.logs.tables import WideTable
from wouldbe.util.wording import listing

ROUNDING = 1e-6
SUM_TOLERANCE = 0.002  # four probabilities, each rounded to three places
MEND = "Mend those rows, or set `bad_rows` to quarantine a few."
FINE = {
    "actions": "Every row has a known action.",
    "propensities": "Every logged probability is in range.",
    "logging_distribution": "The logging distribution sums to 1 and fits the logged action.",
    "outcomes": "Every outcome is a finite number, within any bounds.",
    "features": "Features are finite numbers, categories or gaps.",
    "predictions": "Every supplied value for each action is finite.",
    "weights": "Every row weight is positive and finite.",
    "times": "Every row has a time.",
    "ids": "No id is missing.",
    "eligibility": "Every logged action was eligible.",
    "candidates": "Every candidate's column gives an action or a probability.",
    "sequences": "Steps are complete, and each episode or slate lies in one cluster.",
}


class Rule(NamedTuple):
    check: str
    holds: str  # SQL; null counts as broken
    fault: str
    remedy: str = MEND
    shown: str | None = None  # the column whose logged value the message quotes
    policy: str | None = None


def row_rules(mapping: Mapping) -> list[Rule]:
    groups = (_actions, _propensities, _outcomes, _features, _bookkeeping, _tables, _sequences)
    rules = [rule for group in groups for rule in group(mapping)]
    for name, policy in mapping.config.policies.items():
        rules += [rule._replace(policy=name) for rule in _candidate(mapping, name, policy)]
    return rules


def _on(
    mapping: Mapping, column: str, check: str, holds: str, fault: str, remedy: str = MEND
) -> Iterator[Rule]:
    """A rule on one column, if it is mapped. In `holds`, {} stands for the column."""
    if origin := mapping.origins.get(column):
        yield Rule(check, holds.replace("{}", column), f"{origin.text!r} {fault}", remedy, column)


def _actions(mapping: Mapping) -> Iterator[Rule]:
    if mapping.config.kind == "continuous":
        yield from _on(mapping, "action", "actions", "isfinite({})", "is not a finite number")
        return
    yield from _on(mapping, "action", "actions", "{} >= 0", "is empty")
    yield from _unknown(mapping, "action", "actions")


def _unknown(mapping: Mapping, column: str, check: str) -> Iterator[Rule]:
    known = len(mapping.actions)
    if unknown := mapping.labels[column].names[known:]:
        strays, actions = listing(map(repr, unknown)), listing(map(repr, mapping.actions))
        fault = f"holds {strays}, not among the actions ({actions}),"
        remedy = "List every action under `actions`, or mend the labels."
        yield from _on(mapping, column, check, f"{{}} < {known}", fault, remedy)


def _propensities(mapping: Mapping) -> Iterator[Rule]:
    holds, fault = f"{{}} > 0 and {{}} <= {1 + ROUNDING}", "is not a probability in (0, 1]"
    remedy = (
        "Give the probability with which the logged action was drawn. A SQL expression converts "
        "a percentage (p / 100), a logarithm (exp(p)) or an inverse (1 / p)."
    )
    yield from _on(mapping, "marginal_propensity", "propensities", holds, fault, remedy)
    if mapping.config.kind == "continuous":
        holds, fault, remedy = "{} > 0 and isfinite({})", "is not a positive, finite density", MEND
    yield from _on(mapping, "propensity", "propensities", holds, fault, remedy)
    if table := mapping.tables.get("logging"):
        check, name = "logging_distribution", repr(mapping.config.columns.logging_probs)
        yield from _joined(mapping, LOGGING_FILE, check)
        yield _distribution(mapping, "logging", check, name)
        # A row with a broken action or propensity is told so once, by the rules above.
        skip, logged = f"action not between 0 and {len(mapping.actions) - 1}", table.at_action
        yield Rule(check, f"{skip} or {logged} != 0", f"{name} gives the logged action no chance")
        if "propensity" in mapping:
            skip += f" or not coalesce(propensity > 0 and propensity <= {1 + ROUNDING}, false)"
            close = f"abs({logged} - propensity) <= greatest(0.01 * propensity, 0.0005)"
            remedy = "Both must come from the same draw. Map only the one that is right."
            fault = f"disagrees with {name} on the logged action"
            yield from _on(mapping, "propensity", check, f"{skip} or {close}", fault, remedy)


def _distribution(mapping: Mapping, column: str, check: str, name: str) -> Rule:
    table = mapping.tables[column]
    holds = f"abs({table.total} - 1) <= {SUM_TOLERANCE} and {table.least} >= 0"
    remedy = (
        "Each action needs one probability, none negative or heavily rounded, and they must sum "
        "to 1. If some belong to an action that the log never holds, list all under `actions`."
    )
    return Rule(
        check,
        holds,
        f"{name} is not a distribution over {listing(map(repr, mapping.actions))}",
        remedy,
    )


def _outcomes(mapping: Mapping) -> Iterator[Rule]:
    remedy = f"{MEND} If a gap means zero, say so: coalesce(column, 0)."
    for name, column in mapping.outcomes.items():
        yield from _on(
            mapping, column, "outcomes", "isfinite({})", "is not a finite number", remedy
        )
        if (metric := mapping.config.metrics.get(name)) and metric.bounds:
            low, high = metric.bounds
            slack = ROUNDING * (high - low)
            within = f"{{}} between {literal(low - slack)} and {literal(high + slack)}"
            holds = f"not coalesce(isfinite({{}}), false) or {within}"
            fault = f"is outside the bounds [{low:g}, {high:g}]"
            yield from _on(mapping, column, "outcomes", holds, fault, f"Widen `bounds`. Or: {MEND}")


def _features(mapping: Mapping) -> Iterator[Rule]:
    for name, column in mapping.features.items():
        if column not in mapping.labels:
            yield from _on(
                mapping, column, "features", "not coalesce(isinf({}), false)", "is infinite"
            )
            continue
        # A word or two must not turn a column of numbers into a category for each number.
        names = mapping.labels[column].names
        words = [code for code, text in enumerate(names) if not re.fullmatch(r"-?[\d.,]+", text)]
        is_code = any(re.match(r"0\d", text) for text in names)
        if words and len(names) >= max(30, 10 * len(words)) and not is_code:
            remedy = f"Mend those rows, or make them gaps: try_cast({name} as double)."
            holds = f"{{}} not in ({', '.join(map(str, words))})"
            yield from _on(mapping, column, "features", holds, "is a word among numbers", remedy)


def _bookkeeping(mapping: Mapping) -> Iterator[Rule]:
    yield from _on(
        mapping, "weight", "weights", "{} > 0 and isfinite({})", "is not a positive number"
    )
    remedy = (
        "For dates like 01/02/2025, set `day_first` to true or false. For other forms, give a "
        "SQL expression such as strptime(column, '%Y%m%d%H%M')."
    )
    yield from _on(
        mapping, "time", "times", "isfinite({})", "is not a time, or not clearly one,", remedy
    )
    for column in ("id", "cluster", "unit"):
        if origin := mapping.origins.get(column):
            words = ", ".join(map(literal, sorted(GAP_WORDS)))
            holds = "{} is not null" if origin.value.is_numeric else f"lower({{}}) not in ({words})"
            yield from _on(mapping, column, "ids", holds, "is missing")


def _tables(mapping: Mapping) -> Iterator[Rule]:
    columns = mapping.config.columns
    for key in ("predictions", "truth"):
        if table := mapping.tables.get(key):
            fault = f"{getattr(columns, key)!r} lacks a finite number for some action"
            yield Rule("predictions", f"isfinite({table.total})", fault)
    if isinstance(table := mapping.tables.get("eligible"), WideTable):
        flags = " and ".join(f"{cell} in (0, 1)" for cell in table.cells)
        yield Rule("eligibility", flags, f"{columns.eligible!r} is neither true nor false")
        fault = f"The logged action is one that {columns.eligible!r} forbids"
        remedy = f"Eligibility must be as it stood at the decision. {MEND}"
        yield Rule("eligibility", f"coalesce({table.at_action}, 1) != 0", fault, remedy)


def _sequences(mapping: Mapping) -> Iterator[Rule]:
    yield from _on(
        mapping, "step", "sequences", "{} = trunc({}) and abs({}) < 1e9", "is not a whole number"
    )
    yield from _on(mapping, "truncated", "sequences", "{} in (0, 1)", "is neither true nor false")


def _candidate(mapping: Mapping, name: str, policy: Policy) -> Iterator[Rule]:
    column, check = mapping.choices[name], "candidates"
    chance = f"{{}} between 0 and {1 + ROUNDING}", "is not a probability in [0, 1]"
    yield from _joined(mapping, policy_file(name), check)
    rules = list(_on(mapping, f"marginal_{column}", check, *chance))
    if column in mapping.tables:
        rules.append(_distribution(mapping, column, check, repr(policy.probs)))
    elif column in mapping.labels:
        remedy = "A policy must choose on every row; a SQL `case` needs an `else`."
        rules += _on(mapping, column, check, "{} >= 0", "gives no action", remedy)
        rules += _unknown(mapping, column, check) if mapping.config.actions else []
    elif mapping.config.kind == "continuous":  # `prob` is then a density
        holds = "isfinite({}) and {} >= 0" if policy.prob else "isfinite({})"
        rules += _on(mapping, column, check, holds, "is not a usable number")
    else:
        rules += _on(mapping, column, check, *chance)
    skip = (
        f"{_versions(mapping, policy_file(name))} is null or "
        if policy_file(name) in mapping.joins
        else ""
    )
    yield from (rule._replace(holds=f"{skip}({rule.holds})") for rule in rules)


def _joined(mapping: Mapping, side: str, check: str) -> Iterator[Rule]:
    if join := mapping.joins.get(side):
        versions, file = _versions(mapping, side), join.relation.name
        remedy = "The file must cover every decision, once."
        yield Rule(check, f"{versions} is not null", f"{file} has no row for the decision", remedy)
        if not join.is_long:
            fault = f"{file} has rows that disagree for the decision"
            yield Rule(check, f"coalesce({versions}, 1) = 1", fault, remedy)


def _versions(mapping: Mapping, side: str) -> str:
    return f"versions{list(mapping.joins).index(side)}"
