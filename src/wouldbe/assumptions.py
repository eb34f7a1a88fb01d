"""What must hold for the estimates to mean what they say, and how far each was checked."""

from typing import Literal

from wouldbe.policies.support import MAX_UNSUPPORTED
from wouldbe.result import Assumption
from wouldbe.study import Study
from wouldbe.util.wording import listing

Status = Literal["checked", "partly checked", "in doubt", "assumed"]


def assumptions(study: Study) -> list[Assumption]:
    found = {
        "Right propensities": _propensities(study),
        "Support": _support(study),
        "Nothing known after the decision": _leakage(study),
        "Independent units": _independence(study),
        "Tomorrow like the log": (
            "assumed",
            "The population, and how it responds, stay as they were; one unit's action does not "
            "change another's outcome.",
        ),
    }
    if study.config.markov:
        found["Markov state"] = (
            "assumed",
            "The features hold all of the past that affects the future.",
        )
    return [Assumption(name=name, status=s, message=m) for name, (s, m) in found.items()]


def _doubt(study: Study, prefix: str) -> str:
    checks = study.fitted.validation.checks
    return " ".join(c.message for c in checks if c.status == "warn" and c.name.startswith(prefix))


def _propensities(study: Study) -> tuple[Status, str]:
    if study.config.propensities == "estimated":
        return "assumed", "They are estimated: the features must hold all that the logger acted on."
    if doubt := _doubt(study, "audit"):
        return "in doubt", doubt
    if any(
        c.name.startswith("audit") and c.status == "pass" for c in study.fitted.validation.checks
    ):
        return "partly checked", "They are valid, and the actions drawn do not contradict them."
    return "partly checked", "They are valid probabilities; that the logger used them is assumed."


def _support(study: Study) -> tuple[Status, str]:
    lacking = [name for name in study.config.policies if study.unsupported(name) > MAX_UNSUPPORTED]
    if lacking:
        return "in doubt", f"The logger never went where {listing(map(repr, lacking))} would."
    if study.config.columns.logging_probs:
        return "checked", "Each candidate was held against the whole logging distribution."
    return (
        "partly checked",
        "Without the whole logging distribution, gaps show only as absent actions, certain "
        "choices, or weights that average less than one.",
    )


def _leakage(study: Study) -> tuple[Status, str]:
    if doubt := _doubt(study, "leak"):
        return "in doubt", doubt
    return (
        "partly checked",
        "Features must be known before the decision, and no candidate may have learned from the "
        "rows it is judged on. Only blatant leaks can be seen in a log.",
    )


def _independence(study: Study) -> tuple[Status, str]:
    if cluster := study.log.cluster:
        return "partly checked", f"Rows that share '{cluster}' are treated as one unit."
    return "assumed", f"Each {study.kind.unit} is taken to be independent of the others."
