"""Counts the rows that break each rule, and words what it finds."""

from collections.abc import Iterator

from wouldbe.logs.mapping import Mapping
from wouldbe.validation.judge import Finding
from wouldbe.validation.rows import FINE, Rule

EXAMPLES = 5


def row_findings(mapping: Mapping, rules: list[Rule]) -> list[Finding]:
    """One scan; a second fetches examples only for the rules that are broken."""
    run, view = mapping.log.database.run, mapping.view
    [counts] = run("profile", view=view, rules=rules, examples=None)
    broken = [rule for rule, count in zip(rules, counts, strict=True) if count]
    examples = iter(run("profile", view=view, rules=broken, examples=EXAMPLES)[0] if broken else ())
    return [
        Finding(
            rule.check,
            count,
            _describe(mapping, rule, count, next(examples)) if count else "",
            FINE[rule.check],
            rule.policy,
        )
        for rule, count in zip(rules, counts, strict=True)
    ]


def unit_findings(mapping: Mapping) -> Iterator[Finding]:
    """Leaves the table `broken_units`."""
    if "unit" not in mapping:
        return
    noun, step = mapping.config.kind[:-1], mapping.origins["step"].text
    faults = {
        "start": f"lack their beginning: {step!r} must start at 0 in all of them, or at 1 in all",
        "repeat": f"repeat a value of {step!r}",
        "gap": f"skip a value of {step!r}",
        "cluster": f"span two values of {mapping.cluster!r}",
        "weight": "have more than one row weight",
    }
    values = {"view": mapping.view, "weighted": "weight" in mapping, "examples": EXAMPLES}
    for fault, count, row_indices, units in mapping.log.database.run("broken_units", **values):
        some = ", ".join(
            f"{u} ({mapping.log.locate(p)})" for u, p in zip(units, row_indices, strict=True)
        )
        message = (
            f"{count:,} {noun}(s) of {mapping.origins['unit'].text!r} {faults[fault]}: {some}"
            f"{' and others' if count > EXAMPLES else ''}. "
            f"Mend them, or remove each such {noun} whole."
        )
        yield Finding("sequences", count, message)


def _describe(mapping: Mapping, rule: Rule, count: int, row_indices: list[int]) -> str:
    log, origin = mapping.log, mapping.origins.get(rule.shown or "")
    examples = [log.locate(row_index) for row_index in row_indices]
    if origin and origin.relation is log:
        found = log.values_at(row_indices, origin.value.label)
        examples = [f"{at} ({_quote(value)})" for at, value in zip(examples, found, strict=True)]
    whose = f"Policy {rule.policy!r}: " if rule.policy else ""
    rows = "1 row" if count == 1 else f"{count:,} rows"
    more = " and others" if count > len(row_indices) else ""
    return f"{whose}{rule.fault} on {rows}: {', '.join(examples)}{more}. {rule.remedy}"


def _quote(value: str | None) -> str:
    return "empty" if value is None else repr(value[:40])
