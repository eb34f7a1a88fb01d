"""What is measured on every row, as SQL on the coded view. The suite `rows` bounds it."""

import re
from collections.abc import Iterator

from wouldbe.config import Policy
from wouldbe.logs.actions import GAP_WORDS
from wouldbe.logs.database import literal
from wouldbe.logs.mapping import Mapping
from wouldbe.logs.parts import LOGGING_FILE, policy_file
from wouldbe.logs.tables import WideTable
from wouldbe.util.private import private
from wouldbe.util.wording import listing
from wouldbe.validation.rows.rule import (
    CONFLICTING,
    IMPOSSIBLE,
    INVALID,
    MEND,
    MISSING,
    NOT_FINITE,
    Rule,
)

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


def row_rules(mapping: Mapping) -> list[Rule]:
    groups = (_actions, _propensities, _outcomes, _features, _bookkeeping, _tables, _sequences)
    rules = [rule for group in groups for rule in group(mapping)]
    for name, policy in mapping.config.policies.items():
        rules += [rule._replace(policy=name) for rule in _candidate(mapping, name, policy)]
    return rules


def _on(
    mapping: Mapping, column: str, check: str, sql: dict[str, str], fault: str, remedy: str = MEND
) -> Iterator[Rule]:
    """Makes a rule on one column, if it is mapped. In `sql`, {} stands for the column."""
    if origin := mapping.origins.get(column):
        quantities = {name: each.replace("{}", column) for name, each in sql.items()}
        yield Rule(check, quantities, f"{origin.text!r} {fault}", remedy, column)


def _number(*quantities: str) -> dict[str, str]:
    """Requires a finite number in the column, and measures it as each of these quantities."""
    return {NOT_FINITE: "isfinite({})"} | dict.fromkeys(quantities, "{}")


def _actions(mapping: Mapping) -> Iterator[Rule]:
    if not mapping.config.shape.has_discrete_actions:
        yield from _on(mapping, "action", "actions", _number(), "is not a finite number")
        return
    yield from _on(mapping, "action", "actions", {MISSING: "{} >= 0"}, "is empty")
    yield from _unknown(mapping, "action", "actions")


def _unknown(mapping: Mapping, column: str, check: str) -> Iterator[Rule]:
    known = len(mapping.actions)
    if unknown := mapping.labels[column].names[known:]:
        strays = private(listing(map(repr, unknown)), "other labels")  # any cell may stray here
        fault = f"holds {strays}, not among the actions ({listing(map(repr, mapping.actions))}),"
        remedy = "List every action under `actions`, or mend the labels."
        yield from _on(mapping, column, check, {INVALID: f"{{}} < {known}"}, fault, remedy)


def _propensities(mapping: Mapping) -> Iterator[Rule]:
    sql, fault = _number("propensity", "probability"), "is not a probability in (0, 1]"
    remedy = (
        "Give the probability with which the logged action was drawn. A SQL expression converts "
        "a percentage (p / 100), a logarithm (exp(p)) or an inverse (1 / p)."
    )
    if len(mapping.actions) == 2 and mapping.config.propensity_of is None:
        remedy += " If it is the chance of treatment, name that action as `propensity_of`."
    yield from _on(mapping, "marginal_propensity", "propensities", sql, fault, remedy)
    if not mapping.config.shape.has_discrete_actions:
        sql, fault, remedy = _number("propensity"), "is not a positive, finite density", MEND
    in_range = next(_on(mapping, "propensity", "propensities", sql, fault, remedy), None)
    yield from filter(None, [in_range])
    if "logging" in mapping.tables:
        yield from _logging_distribution(mapping, in_range)


def _logging_distribution(mapping: Mapping, propensity: Rule | None) -> Iterator[Rule]:
    check, name = "logging_distribution", repr(mapping.config.columns.logging_probs)
    yield from _joined(mapping, LOGGING_FILE, check)
    yield _distribution(mapping, "logging", check, name)
    # A row with a broken action or propensity is told so once, by the rules for those.
    has_action = f"action between 0 and {len(mapping.actions) - 1}"
    logged = mapping.tables["logging"].at_action
    fault = f"{name} gives the logged action no chance"
    yield Rule(check, {IMPOSSIBLE: f"{logged} != 0"}, fault).where(has_action)
    if propensity:
        gap = f"abs({logged} - propensity) / greatest(propensity, 0.05)"
        sql = {NOT_FINITE: f"isfinite({logged})", "propensity_disagreement": gap}
        remedy = "Both must come from the same draw. Map only the one that is right."
        fault = f"disagrees with {name} on the logged action"
        for rule in _on(mapping, "propensity", check, sql, fault, remedy):
            yield rule.where(f"{has_action} and not {propensity.is_broken}")


def _distribution(mapping: Mapping, column: str, check: str, name: str) -> Rule:
    table = mapping.tables[column]
    sql = {
        NOT_FINITE: f"isfinite({table.total})",
        "error_in_sum": f"abs({table.total} - 1)",
        "least_probability": table.least,
    }
    fault = f"{name} is not a distribution over {listing(map(repr, mapping.actions))}"
    remedy = (
        "Each action needs one probability, none negative or heavily rounded, and they must sum "
        "to 1. If some belong to an action that the log never holds, list all under `actions`."
    )
    return Rule(check, sql, fault, remedy)


def _outcomes(mapping: Mapping) -> Iterator[Rule]:
    for name, column in mapping.outcomes.items():
        remedy = (
            f"{MEND} If a gap means zero, say so: coalesce(column, 0). If it means that there is "
            "nothing to measure, also give the metric `per: column is not null`."
        )
        if mapping.origins[column].value.type == "INTERVAL":
            remedy = "It holds durations. For their seconds, write epoch(column)."
        yield from _on(mapping, column, "outcomes", _number(), "is not a finite number", remedy)
        if (metric := mapping.config.metrics.get(name)) and metric.bounds:
            low, high = metric.bounds
            excess = f"greatest({literal(low)} - {{}}, {{}} - {literal(high)}, 0)"
            sql = {"excess_over_bounds": f"if(isfinite({{}}), {excess} / {literal(high - low)}, 0)"}
            fault = f"is outside the bounds [{low:g}, {high:g}]"
            yield from _on(mapping, column, "outcomes", sql, fault, f"Widen `bounds`. Or: {MEND}")


def _features(mapping: Mapping) -> Iterator[Rule]:
    for name, column in mapping.features.items():
        if column not in mapping.labels:
            sql = {NOT_FINITE: "not coalesce(isinf({}), false)"}
            yield from _on(mapping, column, "features", sql, "is infinite")
            continue
        # A word or two must not turn a column of numbers into a category for each number.
        names = mapping.labels[column].names
        words = [code for code, text in enumerate(names) if not re.fullmatch(r"-?[\d.,]+", text)]
        is_code = any(re.match(r"0\d", text) for text in names)
        if words and len(names) >= max(30, 10 * len(words)) and not is_code:
            remedy = f"Mend those rows, or make them gaps: try_cast({name} as double)."
            sql = {INVALID: f"{{}} not in ({', '.join(map(str, words))})"}
            yield from _on(mapping, column, "features", sql, "is a word among numbers", remedy)


def _bookkeeping(mapping: Mapping) -> Iterator[Rule]:
    sql = _number("sample_weight")
    yield from _on(mapping, "weight", "weights", sql, "is not a positive number")
    remedy = (
        "For dates like 01/02/2025, set `day_first` to true or false. For other forms, give a "
        "SQL expression such as strptime(column, '%Y%m%d%H%M')."
    )
    fault = "is not a time, or not clearly one,"
    yield from _on(mapping, "time", "times", _number(), fault, remedy)
    for column in ("id", "cluster", "unit"):
        if origin := mapping.origins.get(column):
            words = ", ".join(map(literal, sorted(GAP_WORDS)))
            holds = "{} is not null" if origin.value.is_numeric else f"lower({{}}) not in ({words})"
            yield from _on(mapping, column, "ids", {MISSING: holds}, "is missing")


def _tables(mapping: Mapping) -> Iterator[Rule]:
    columns = mapping.config.columns
    for key in ("predictions", "truth"):
        if table := mapping.tables.get(key):
            fault = f"{getattr(columns, key)!r} lacks a finite number for some action"
            yield Rule("predictions", {NOT_FINITE: f"isfinite({table.total})"}, fault)
    if isinstance(table := mapping.tables.get("eligible"), WideTable):
        flags = " and ".join(f"{cell} in (0, 1)" for cell in table.cells)
        yield Rule(
            "eligibility", {INVALID: flags}, f"{columns.eligible!r} is neither true nor false"
        )
        fault = f"The logged action is one that {columns.eligible!r} forbids"
        remedy = f"Eligibility must be as it stood at the decision. {MEND}"
        yield Rule(
            "eligibility", {IMPOSSIBLE: f"coalesce({table.at_action}, 1) != 0"}, fault, remedy
        )


def _sequences(mapping: Mapping) -> Iterator[Rule]:
    whole, flag = {INVALID: "{} = trunc({}) and abs({}) < 1e9"}, {INVALID: "{} in (0, 1)"}
    yield from _on(mapping, "step", "sequences", whole, "is not a whole number")
    yield from _on(mapping, "truncated", "sequences", flag, "is neither true nor false")


def _candidate(mapping: Mapping, name: str, policy: Policy) -> Iterator[Rule]:
    column, check, file = mapping.choices[name], "candidates", policy_file(name)
    chance = _number("least_probability", "probability"), "is not a probability in [0, 1]"
    if policy.score:  # any number ranks, and a gap is not treated
        return
    yield from _joined(mapping, file, check)
    rules = list(_on(mapping, f"marginal_{column}", check, *chance))
    if column in mapping.tables:
        rules.append(_distribution(mapping, column, check, repr(policy.probs)))
    elif column in mapping.labels:
        remedy = "A policy must choose on every row; a SQL `case` needs an `else`."
        rules += _on(mapping, column, check, {MISSING: "{} >= 0"}, "gives no action", remedy)
        rules += _unknown(mapping, column, check) if mapping.config.actions else []
    elif not mapping.config.shape.has_discrete_actions:  # `prob` is then a density
        sql = _number("least_probability") if policy.prob else _number()
        rules += _on(mapping, column, check, sql, "is not a usable number")
    else:
        rules += _on(mapping, column, check, *chance)
    if file in mapping.joins:
        rules = [rule.where(f"{_versions(mapping, file)} is not null") for rule in rules]
    yield from rules


def _joined(mapping: Mapping, side: str, check: str) -> Iterator[Rule]:
    if join := mapping.joins.get(side):
        versions, file = _versions(mapping, side), join.relation.name
        remedy = "The file must cover every decision, once."
        fault = f"{file} has no row for the decision"
        yield Rule(check, {MISSING: f"{versions} is not null"}, fault, remedy)
        if not join.is_long:
            fault = f"{file} has rows that disagree for the decision"
            yield Rule(check, {CONFLICTING: f"coalesce({versions}, 1) = 1"}, fault, remedy)


def _versions(mapping: Mapping, side: str) -> str:
    return f"versions{list(mapping.joins).index(side)}"
