"""The description of a log of slates, and its scorer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from wouldbe.config import LOGGER
from wouldbe.estimators.scores import Need, Scores
from wouldbe.estimators.slates import ItemScores, SlateScores, WholeSlateScores
from wouldbe.kinds.base import Assessment, Method, ScoredLog, Scorer
from wouldbe.kinds.discrete import Discrete
from wouldbe.kinds.scored import ScoredChunk
from wouldbe.kinds.slates.assessment import SlateAssessor
from wouldbe.kinds.slates.behaviour import SlateSums, testable_depth
from wouldbe.kinds.slates.layout import Layout, positions_below
from wouldbe.kinds.slates.lookahead import Lookahead
from wouldbe.kinds.slates.rankings import Design, Rankings
from wouldbe.logs import Log
from wouldbe.logs.chunk import Chunk
from wouldbe.models.catalogue import Items
from wouldbe.models.encoding import Encoder
from wouldbe.models.reward import RewardModel, default_layers, fit_rewards, layer_scores
from wouldbe.policies.choices import Predictions
from wouldbe.policies.decisions import Usage, context_values
from wouldbe.policies.support import Support
from wouldbe.result import Assumption
from wouldbe.util.arrays import Floats
from wouldbe.util.wording import listing

SCORES = {"item": ItemScores, "above": SlateScores, "slate": WholeSlateScores}


@dataclass(frozen=True)
class Slates(Discrete):
    layout: Layout
    items: Items | None

    @classmethod
    def of(cls, log: Log, support: Support) -> Self:
        return cls(log.config, log.actions, log.rows, support, Layout.of(log), Items.of(log))

    @property
    def depends_on(self) -> Literal["item", "above", "slate"]:
        columns = self.config.columns
        is_conditional = columns.propensity or columns.logging_probs
        return self.config.reward_depends_on or ("above" if is_conditional else "item")

    def method(self, policy: str) -> Method:
        if self.depends_on != "above":
            return Method("sniips" if self.depends_on == "item" else "snsips")
        is_prob = self.config.form(policy) == "prob"
        return Method("snrips") if is_prob else Method("cascade_dr", "snrips")

    def usage(self, chunk: Chunk) -> Usage:
        return self.rank(chunk, Design()).usage()

    def rank(self, chunk: Chunk, design: Design) -> Rankings:
        return Rankings.of(self, self.layout, design, chunk, self.depends_on == "item")

    def fit(self, sample: Chunk) -> "SlateScorer":
        config, step, longest = self.config, sample.steps, self.layout.longest
        design = Design.of(lambda design: self.rank(sample, design))
        rankings, features = self.rank(sample, design), self.features(sample)
        encoder = Encoder(features)
        layers = default_layers(config, encoder, self.actions, len(sample), self.items)
        weights = {name: rankings.weight(name) for name in config.scored_policies}
        rows = np.maximum(np.bincount(step, minlength=longest), 1)
        rewards = {outcome: self.net_reward(sample, outcome) for outcome in config.outcomes}
        scorer = SlateScorer(
            self,
            design,
            encoder,
            fit_rewards(config, layers, sample, encoder(features)),
            frozenset(rankings.by_item.choices if rankings.by_item else ()),
            {name: testable_depth(step, weight) for name, weight in weights.items()},
            {o: np.bincount(step, each, longest) / rows for o, each in rewards.items()},
            {o: np.bincount(step, np.abs(each), longest) / rows for o, each in rewards.items()},
            {},
        )
        below, choices = positions_below(sample), rankings.given_above.choices
        lookaheads = {
            (name, outcome): Lookahead.fit(longest, step, below, choices[name].v_hat(q), weight)
            for outcome, q in scorer.predictions(sample).items()
            for name, weight in weights.items()
        }
        return replace(scorer, lookaheads=lookaheads)

    def features(self, chunk: Chunk) -> pd.DataFrame:
        if (longest := self.layout.longest) == 1:
            return chunk.features
        position = pd.Categorical.from_codes(chunk.steps, range(longest))
        return chunk.features.assign(**{"position in the slate": position})


@dataclass(frozen=True)
class SlateScorer(Scorer[SlateSums]):
    kind: Slates
    design: Design
    encoder: Encoder
    reward_models: Mapping[str, RewardModel]
    with_marginals: frozenset[str]  # the policies whose chance of an item at a position is known
    testable_depths: Mapping[str, int]
    mean_rewards: Mapping[str, Floats]  # by outcome, then position
    stakes: Mapping[str, Floats]  # the same, of the rewards' sizes
    lookaheads: Mapping[tuple[str, str], Lookahead]  # by policy and outcome

    def score(self, chunk: Chunk) -> tuple[ScoredChunk, Usage, SlateSums]:
        kind, config, step, below = self.kind, self.kind.config, chunk.steps, positions_below(chunk)
        rankings, predictions = kind.rank(chunk, self.design), self.predictions(chunk)
        weights = {name: rankings.weights(name) for name in config.scored_policies}

        def score(outcome: str) -> Callable[[str], Scores]:
            reward, mean = kind.net_reward(chunk, outcome), self.mean_rewards[outcome][step]
            ahead = np.append(self.mean_rewards[outcome][::-1].cumsum()[::-1], 0)

            def of_policy(name: str) -> Scores:
                values = rankings.given_above.values(name, predictions[outcome])
                later = self.lookaheads[name, outcome](step, below, values["v_hat"])
                values["q_hat"], values["v_hat"] = values["q_hat"] + later, values["v_hat"] + later
                lost = weights[name]["unsupported"]
                if lost is not None and values["imputed"] is not None:
                    values["imputed"] = values["imputed"] + lost * later
                if config.form(name) == "prob":
                    values = context_values(ahead[step] - ahead[step + below + 1], weights[name])
                return SCORES[kind.depends_on](
                    reward=reward,
                    **weights[name],
                    **values,
                    **rankings.own_values(name, predictions[outcome], mean),
                    step=step,
                    below=below,
                    gamma=1.0,
                    horizon=kind.layout.longest,
                    log_weight=rankings.log_weights[name],
                    marginal_weight=rankings.marginal_weight(name)
                    if name in self.with_marginals
                    else None,
                    # A table of items' means cannot value a slate.
                    true_value=None if chunk.truth is None else np.full(len(chunk), np.nan),
                )

            return of_policy

        scored = ScoredChunk.of(config, chunk, score)
        sums = SlateSums.of(
            rankings, scored, predictions, self.testable_depths, self.design, self.stakes
        )
        return scored, rankings.usage(scored.held_out), sums

    def predictions(self, chunk: Chunk) -> dict[str, Predictions]:
        """By outcome, each item's own reward at that row's position, net of costs."""
        inputs, fold = self.encoder(self.kind.features(chunk)), self.kind.fold(chunk)
        gross: dict[str, Any] = {self.kind.config.primary: chunk.predictions}
        gross |= {name: model.predict(inputs, fold) for name, model in self.reward_models.items()}
        return {o: Predictions(q - self.kind.costs(o), chunk.action) for o, q in gross.items()}

    def assess(self, scored: ScoredLog[SlateSums], assessment: Assessment) -> None:
        SlateAssessor(self, scored).assess(assessment)
        if self.reward_models:
            assessment.tables["reward_model"] = layer_scores(self.reward_models)
        if self.design.independent and self.kind.layout.longest > 1:
            names = listing(map(repr, sorted(self.design.independent)))
            message = (
                f"For iips, sniips and pseudo_inverse: like the logger, {names} must fill each "
                "position without regard to the others. If not, give `marginal_prob`."
            )
            assumed = Assumption(name="Independent positions", status="assumed", message=message)
            assessment.assumptions.append(assumed)

    def unmet(self, need: Need, policy: str) -> str | None:
        if need == "paths" and not self.kind.layout.has_paths:
            return "It needs each item's probability given those above it: columns.propensity."
        if need == "marginals" and LOGGER not in self.with_marginals:
            return (
                "It needs the logger's probability of each item at its position, whatever is "
                "above it: columns.marginal_propensity."
            )
        if need == "marginals" and policy not in self.with_marginals:
            return (
                "It needs the policy's probability of each item at its position, whatever is "
                "above it: its `marginal_prob`."
            )
        if need == "independent positions" and not self.design.is_product:
            return (
                "It needs a logger that fills each position independently. This one's choice "
                "depends on the items above."
            )
        return super().unmet(need, policy)

    @property
    def horizon(self) -> int:
        return self.kind.layout.longest

    @property
    def models_logging_policy(self) -> bool:
        """A logger's table shows one position ahead, which serves only the cascade."""
        return self.kind.depends_on != "above"
