"""Leakage: features that were recorded after the decision, found on a sample without a model."""

from collections.abc import Iterator

from wouldbe.config import Config
from wouldbe.logs.chunk import Chunk
from wouldbe.util.wording import percent
from wouldbe.validation.audit import Audit
from wouldbe.validation.counts import statistic
from wouldbe.validation.features import DROP_IT, giveaways, imbalances
from wouldbe.validation.judge import Finding
from wouldbe.validation.outcomes import Likeness, likenesses

MOSTLY = 0.8  # of an outcome's variance


def feature_findings(config: Config, sample: Chunk, audit: Audit | None) -> list[Finding]:
    """Each fault is reported once, under its most telling name. `audit` must have passed."""
    # An episode's reward may well follow from its state alone, with actions paying off later.
    likes = list(likenesses(config, sample)) if config.kind == "bandit" else []
    if audit is None:
        return list(_copies(likes))
    findings = list(giveaways(audit))
    if any(finding.statistic for finding in findings):
        return findings
    if gaps := list(imbalances(audit)):
        name, evidence, words = max(gaps, key=lambda gap: gap[1])
        alike = [each for each in likes if each.feature == name and each.explained >= MOSTLY]
        if alike and statistic(evidence):
            fault = f"{_tracks(alike[0])}, and depends on the action. {words} {DROP_IT}"
            fault += " If not, the propensities are wrong."
            return [*findings, Finding("leak_outcome", statistic(evidence), fault)]
        fault = f"{words} {DROP_IT} If not, the propensities are wrong. {audit.cause}"
        fine = "Within each feature's ranges, the actions bear out the propensities."
        findings.append(Finding("audit_features", statistic(evidence), fault, fine))
    return [*findings, *_copies(likes)]


def _copies(likes: list[Likeness]) -> Iterator[Finding]:
    for each in likes:
        fault = (
            f"{_tracks(each)}, and leaves the action nothing to explain, as a copy of the outcome "
            f"would. {DROP_IT} If not, the logs show no effect of the action on that metric."
        )
        yield Finding("leak_outcome", 2 * each.is_copy, fault, "No feature copies an outcome.")


def _tracks(like: Likeness) -> str:
    return (
        f"The feature '{like.feature}' alone explains {percent(like.explained)} of '{like.metric}'"
    )
