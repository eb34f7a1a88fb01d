"""One decision a row, among actions that a catalogue describes."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from wouldbe.estimators import catalogue
from wouldbe.estimators.scores import Estimator
from wouldbe.kinds.bandit import Bandit
from wouldbe.kinds.base import Remarks, Usage
from wouldbe.logs.chunk import Chunk
from wouldbe.models.catalogue import Items
from wouldbe.models.folds import MapFolds
from wouldbe.models.learners import Layer
from wouldbe.policies.choices import Choice
from wouldbe.policies.support import BEYOND_CHANCE, Logger
from wouldbe.result import Assumption, Table
from wouldbe.scored import ScoredChunk
from wouldbe.util.arrays import Floats, Ints, row_dot
from wouldbe.util.wording import number

if TYPE_CHECKING:
    from wouldbe.logs import Log
    from wouldbe.study import Study

FALSE_ALARM = 0.001


class Catalogue(Bandit):
    registry = Bandit.registry | catalogue.ESTIMATORS

    def read(self, log: "Log") -> None:
        self.items = Items.of(log)
        self.category: Ints | None = self.items.category if self.items else None
        is_thin = self.rows < BEYOND_CHANCE * len(self.actions)
        if self.config.columns.logging_probs or (self.support.is_uniform and is_thin):
            # The logger's table says where it could go; among so many, some go undrawn by chance.
            self.support = replace(self.support, never=np.zeros_like(self.support.never))

    @property
    def estimators(self) -> dict[str, Estimator]:
        estimators = super().estimators
        if self.category is None:
            estimators.pop("mips", None)
        return estimators

    def layers(self, rows: int, outcome: str) -> list[Layer]:
        layers = super().layers(rows, outcome)
        return self.items.shared(layers, self.encoder.straight) if self.items else layers

    def fit(self, sample: Chunk, map_folds: MapFolds = map) -> None:
        super().fit(sample, map_folds)
        if self.category is not None:
            logged, size = self.category[sample.action], self.category.max() + 1
            rows = np.maximum(np.bincount(logged, minlength=size), 1)
            self.category_means = {
                outcome: np.bincount(logged, self.net(sample, outcome), size) / rows
                for outcome in self.config.outcomes
            }

    def unmet(self, need: str, policy: str, is_deterministic: bool) -> str | None:
        if need == "categories" and not self._knows_marginals:
            return (
                "It needs the logger's probability of the logged action's category. Map "
                "columns.logging_probs or columns.marginal_propensity."
            )
        return super().unmet(need, policy, is_deterministic)

    @property
    def _knows_marginals(self) -> bool:
        columns = self.config.columns
        is_logged = columns.marginal_propensity or columns.logging_probs or self.support.is_uniform
        return "mips" in self.estimators and bool(is_logged or self.propensity_model)

    def completed(
        self, chunk: Chunk, logger: Logger, choices: dict[str, Choice], scored: ScoredChunk
    ) -> tuple[ScoredChunk, Usage]:
        """Adds the weights of `mips`, and the sums that test it."""
        usage = self.usage_of(chunk, logger, choices)
        if self.category is None or not self._knows_marginals:
            return scored, usage
        marginal = chunk.marginal_propensity
        if marginal is None:
            marginal = self.in_category(Choice(logger.propensity, logger.table), chunk)
        weights = {
            name: np.ones(len(chunk))
            if self.is_logger(name)
            else self.in_category(c, chunk) / marginal
            for name, c in choices.items()
            if self.form(name) != "prob"
        }
        scores = {
            k: replace(s, marginal_weight=weights.get(k[0])) for k, s in scored.scores.items()
        }
        logged = self.category[chunk.action]
        evened = marginal / logger.propensity / np.bincount(self.category)[logged]
        evened *= 1 if chunk.sample_weight is None else chunk.sample_weight
        sums = {
            ("direct effect", outcome): catalogue.sums_by_action(
                chunk.action, evened * (self.net(chunk, outcome) - means[logged]), len(self.actions)
            )
            for outcome, means in self.category_means.items()
        }
        return replace(scored, scores=scores), usage + Usage(extra=sums)

    def in_category(self, choice: Choice, chunk: Chunk) -> Floats:
        """The choice's mass on the logged action's category."""
        assert self.category is not None
        assert choice.table is not None
        return row_dot(choice.table, (self.category[:, None] == self.category[chunk.action]).T)

    def remarks(self, study: "Study") -> dict[str | None, Remarks]:
        return self.with_direct_effects(study, super().remarks(study))

    def with_direct_effects(
        self, study: "Study", found: dict[str | None, Remarks]
    ) -> dict[str | None, Remarks]:
        if self.category is None or not self._knows_marginals:
            return found
        p_values = {
            metric: catalogue.direct_effect_p_value(
                study.scored.usage.extra["direct effect", metric], self.category
            )
            for metric in self.config.metrics
        }
        failed = [metric for metric, p_value in p_values.items() if p_value < FALSE_ALARM]
        found[None].assumptions.append(_assumption(p_values, failed, self.category))
        found[None].tables["direct_effect"] = Table(
            title="Do actions of one category earn alike?",
            note=f"mips assumes so. A p-value below {FALSE_ALARM} shows that they do not. The test "
            "sees differences on average, not ones that cancel across contexts.",
            section="estimators",
            rows=[{"metric": metric, "p_value": p_value} for metric, p_value in p_values.items()],
        )
        reason = "Actions of one category earn differently, so it is biased: no interval holds."
        for name in self.config.policies:
            for metric in () if self.is_logger(name) else failed:
                estimate = study.by_estimator("mips", name, metric)
                biased = {"low": None, "high": None, "reason": estimate.reason or reason}
                estimates = found.setdefault(name, Remarks()).estimates
                estimates["mips", metric] = estimate.model_copy(update=biased)
        return found


def _assumption(p_values: dict[str, float], failed: list[str], category: Ints) -> Assumption:
    name = "No direct effect"
    claim = "For mips alone: an action moves the outcome only through its category."
    if failed:
        shown = f"For '{failed[0]}' the log shows otherwise (p = {number(p_values[failed[0]])})."
        return Assumption(name=name, status="in doubt", message=f"{claim} {shown}")
    if category.max() + 1 == len(category):
        return Assumption(name=name, status="checked", message=f"{claim} Each is its own.")
    if np.isnan(list(p_values.values())).all():
        return Assumption(name=name, status="assumed", message=f"{claim} The log cannot test it.")
    message = f"{claim} The log shows no difference within categories."
    return Assumption(name=name, status="partly checked", message=message)
