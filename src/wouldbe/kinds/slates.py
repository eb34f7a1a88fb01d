"""Several items shown together, a row for each position."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from wouldbe.config import LOGGER
from wouldbe.errors import ConfigError
from wouldbe.estimators.episodes import LOG_HUGE
from wouldbe.estimators.slates import ESTIMATORS, ItemScores, SlateScores, WholeSlateScores
from wouldbe.inference.steps import running_log_product
from wouldbe.inference.uncertain import Uncertain
from wouldbe.kinds.base import Remarks, Usage
from wouldbe.kinds.discrete import Discrete, examples_of
from wouldbe.logs.chunk import Chunk
from wouldbe.models.catalogue import Items
from wouldbe.models.encoding import Encoder
from wouldbe.models.folds import MapFolds
from wouldbe.models.reward import cross_fit, default_layers
from wouldbe.models.summary import trial_rows, trials_table
from wouldbe.policies.choices import Choice
from wouldbe.policies.support import Logger
from wouldbe.result import Assumption
from wouldbe.scored import ScoredChunk
from wouldbe.slates import behaviour
from wouldbe.slates.layout import Layout, items_above, positions_below
from wouldbe.slates.lookahead import Lookahead
from wouldbe.slates.rankings import Ranker, Ranking, scaled
from wouldbe.util.arrays import Floats, at_action
from wouldbe.util.user_code import load_estimator
from wouldbe.util.wording import listing

if TYPE_CHECKING:
    from wouldbe.logs import Log
    from wouldbe.study import Study

SCORES = {"item": ItemScores, "above": SlateScores, "slate": WholeSlateScores}
ROUNDING = 0.01  # relative, between two logged probabilities that mean the same


class Drawn(NamedTuple):
    """The logger and the policies on one chunk."""

    given_above: Logger
    by_item: Logger | None
    uniform: Choice
    rankings: dict[str, Ranking]

    def log_weight(self, policy: str, chunk: Chunk) -> Floats:
        ratio = self.rankings[policy].given_above.logged / self.given_above.propensity
        return running_log_product(chunk.steps, ratio)

    def weight(self, policy: str, chunk: Chunk) -> Floats:
        return np.exp(np.minimum(self.log_weight(policy, chunk), LOG_HUGE))

    def reach(self, policy: str, chunk: Chunk) -> Floats:
        """The weight of the items above."""
        return np.where(chunk.steps == 0, 1, np.roll(self.weight(policy, chunk), 1))


class Slates(Discrete):
    unit = "slate"
    registry = ESTIMATORS
    # What `fit` finds out; `usage` runs without it.
    is_uniform = False
    independent: frozenset[str] = frozenset()  # policies taken to fill each position on its own

    def read(self, log: "Log") -> None:
        columns = self.config.columns
        self.layout, self.items = Layout.of(log), Items.of(log)
        has_paths = bool(columns.propensity or columns.logging_probs)
        self.depends_on = self.config.reward_depends_on or ("above" if has_paths else "item")
        self.has_paths = has_paths or self.layout.longest == 1

    def headline(self, policy: str) -> str:
        cascade = "snrips" if self.form(policy) == "prob" else "cascade_dr"
        return {"item": "sniips", "above": cascade, "slate": "snsips"}[self.depends_on]

    def cross_check(self, policy: str) -> str | None:
        return "snrips" if self.headline(policy) == "cascade_dr" else None

    @property
    def guesses_design(self) -> bool:
        """A logger's table shows one position ahead, not the whole slates that went undrawn."""
        return self.layout.longest > 1

    def unmet(self, need: str, policy: str, is_deterministic: bool) -> str | None:
        if need == "paths" and not self.has_paths:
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
        if need == "independent positions" and not self.is_product:
            return (
                "It needs a logger that fills each position independently. This one's choice "
                "depends on the items above."
            )
        return super().unmet(need, policy, is_deterministic)

    def usage(self, chunk: Chunk) -> Usage:
        return self._usage(chunk, self._draw(chunk))

    def fit(self, sample: Chunk, map_folds: MapFolds = map) -> None:
        self._learn_design(sample)
        drawn, step = self._draw(sample), sample.steps
        self.with_marginals = {n for n, each in drawn.rankings.items() if each.by_item is not None}
        self._fit_rewards(sample, map_folds)
        weights = {name: drawn.weight(name, sample) for name in drawn.rankings}
        self.depths = {name: behaviour.testable_depth(step, w) for name, w in weights.items()}
        self.means, self.lookaheads = {}, {}
        longest, below = self.layout.longest, positions_below(sample)
        for outcome, q in self._predict(sample).items():
            sums, rows = (np.bincount(step, y, longest) for y in (self.net(sample, outcome), None))
            self.means[outcome] = sums / np.maximum(rows, 1)
            for name, weight in weights.items():
                expected = self._immediate(name, sample, drawn, q)["expected"]
                self.lookaheads[name, outcome] = Lookahead.fit(
                    longest, step, below, expected, weight
                )

    def score(self, chunk: Chunk) -> tuple[ScoredChunk, Usage]:
        drawn, step, below = self._draw(chunk), chunk.steps, positions_below(chunk)
        weighed = {name: self._weigh(name, chunk, drawn) for name in drawn.rankings}
        predictions, scores = self._predict(chunk), dict[tuple[str, str], Any]()
        for outcome, q in predictions.items():
            reward = self.net(chunk, outcome)
            centred = reward - self.means[outcome][step]
            for name, weights in weighed.items():
                fields = self._immediate(name, chunk, drawn, q)
                later = self.lookaheads[name, outcome](step, below, fields["expected"])
                fields |= {key: fields[key] + later for key in ("predicted", "expected")}
                if weights["unsupported"] is not None and fields.get("imputed") is not None:
                    fields["imputed"] = fields["imputed"] + weights["unsupported"] * later
                if self.form(name) == "prob":  # its headline's residual is from the mean
                    fields = {"predicted": reward - centred, "expected": np.zeros(len(chunk))}
                scores[name, outcome] = SCORES[self.depends_on](
                    reward=reward, centred=centred, step=step, below=below, **weights, **fields
                )
        judged = self.judged(chunk)
        segments = {k: labels[np.arange(len(chunk)) - step] for k, labels in chunk.segments.items()}
        scored = ScoredChunk(
            chunk.row_index, chunk.sample_weight, chunk.cluster, scores, judged, segments
        )
        sums = Usage(extra=self._sums(chunk, drawn, scored, predictions))
        return scored, self._usage(chunk, drawn) + sums

    def widen(self, study: "Study", uncertain: Uncertain, policy: str, metric: str) -> Uncertain:
        from wouldbe.slates.remarks import broken, refutation

        if claim := broken(study, self.headline(policy), policy, metric):
            return replace(uncertain, no_interval=refutation(claim))
        if self.headline(policy) not in ("sniips", "snrips"):
            return uncertain
        # Their bounds spread a gap evenly over the positions, though it may lie at the best one.
        low, high = study.ask.range_of(metric)
        room = study.unsupported(policy) * self.layout.longest * (high - low)
        return replace(uncertain, below=uncertain.below + room, above=uncertain.above + room)

    def remarks(self, study: "Study") -> dict[str | None, Remarks]:
        from wouldbe.slates.remarks import remarks

        found = remarks(study)
        if self.reward_models:
            found[None].tables["reward_model"] = trials_table(trial_rows(self.reward_models))
        if self.independent and self.layout.longest > 1:
            names = listing(map(repr, sorted(self.independent)))
            message = (
                f"For iips, sniips and pseudo_inverse: like the logger, {names} must fill each "
                "position without regard to the others. If not, give `marginal_prob`."
            )
            assumed = Assumption(name="Independent positions", status="assumed", message=message)
            found[None].assumptions.append(assumed)
        return found

    def _learn_design(self, sample: Chunk) -> None:
        drawn = self._draw(sample)
        propensity = drawn.given_above.propensity
        self.is_uniform = self.has_paths and np.allclose(propensity, drawn.uniform.logged, 1e-6, 0)
        by_item = self._draw(sample).by_item if self.is_uniform else drawn.by_item
        self.is_product = (
            by_item is not None
            and not self.layout.is_ranking
            and np.allclose(propensity, by_item.propensity, ROUNDING, 0)
        )
        repeats = at_action(items_above(sample, len(self.actions)), sample.action)
        self.independent = frozenset(
            name
            for name, ranking in drawn.rankings.items()
            if self.is_product and ranking.by_item is None and not self.is_logger(name)
            if not repeats.any() or ranking.given_above.logged[repeats].any()
        )

    def _fit_rewards(self, sample: Chunk, map_folds: MapFolds) -> None:
        config, features = self.config, self._features(sample)
        self.encoder = Encoder(features)
        own = load_estimator(config.models.reward, config.folder, "models.reward")
        layers = default_layers(self.encoder, len(self.actions), len(sample), config.seed, own)
        layers = self.items.shared(layers, self.encoder.straight) if self.items else layers
        inputs, fold, folds = self.encoder(features), self.fold(sample), config.models.folds
        self.reward_models = {
            outcome: cross_fit(layers, examples_of(sample, inputs, values), fold, folds, map_folds)
            for outcome, values in sample.outcomes.items()
            if outcome != config.primary or sample.predictions is None
        }

    def _features(self, chunk: Chunk) -> pd.DataFrame:
        if (longest := self.layout.longest) == 1:
            return chunk.features
        position = pd.Categorical.from_codes(chunk.steps, range(longest))
        return chunk.features.assign(**{"position in the slate": position})

    def _predict(self, chunk: Chunk) -> dict[str, Floats]:
        """By outcome, each item's own reward at that row's position, net of costs."""
        inputs, fold = self.encoder(self._features(chunk)), self.fold(chunk)
        gross: dict[str, Any] = {self.config.primary: chunk.predictions}
        gross |= {name: model.predict(inputs, fold) for name, model in self.reward_models.items()}
        return {outcome: q - self.costs(outcome) for outcome, q in gross.items()}

    def _draw(self, chunk: Chunk) -> Drawn:
        if chunk.propensity is None:
            chunk = replace(chunk, propensity=chunk.marginal_propensity)
        logger, absent = self.logger(chunk), self.layout.absent[chunk.steps]
        taken = items_above(chunk, len(self.actions)) & self.layout.is_distinct
        closed = absent & (chunk.logging is None)
        closed |= False if logger.closed is None else logger.closed
        ranker = Ranker(self.config, self.actions, chunk, Choice(logger.propensity), taken=taken)
        uniform, marginal = ranker.uniform(), chunk.marginal_propensity
        if marginal is None and self.layout.longest == 1:
            marginal = logger.propensity
        elif marginal is None and self.is_uniform and ranker.uniform_by_item:
            marginal = ranker.uniform_by_item.logged
        table = uniform.table if self.is_uniform else logger.table if self.has_paths else None
        own = Choice(logger.propensity, table)
        ranker = replace(ranker, logger=own, logged_marginal=marginal)
        rankings = {LOGGER: Ranking(own, None if marginal is None else Choice(marginal))}
        for name in self.config.policies:
            rankings[name] = ranker.rank(name, name in self.independent or self.layout.longest == 1)
        return Drawn(
            replace(logger, table=table, closed=closed | taken),
            None if marginal is None else Logger(marginal, None, closed & ~taken, logger.least),
            uniform,
            rankings,
        )

    def _usage(self, chunk: Chunk, drawn: Drawn) -> Usage:
        """A policy's own slates tell more than the logged ones, where its marginals show them."""
        by_item = {n: r.by_item for n, r in drawn.rankings.items() if r.by_item is not None}
        if self.depends_on == "item":
            assert drawn.by_item is not None
            for name in drawn.rankings.keys() - by_item.keys():
                raise ConfigError(
                    f"policies.{name}.marginal_prob: missing. This log is judged item by item, and "
                    "an item's chance of its position does not follow from the policy's form."
                )
            return self.usage_of(chunk, drawn.by_item, by_item)
        reached = {
            n: scaled(r.given_above, drawn.reach(n, chunk)) for n, r in drawn.rankings.items()
        }
        usage = self.usage_of(chunk, drawn.given_above, reached)
        assert drawn.given_above.closed is not None
        # Other gaps may be due to the logged items above, which the policy would not have shown.
        unseen = self.layout.absent[chunk.steps] | self.support.never
        closed = drawn.given_above.closed & unseen & ~items_above(chunk, len(self.actions))
        whole = {name: each for name, each in by_item.items() if each.table is not None}
        direct = self.usage_of(chunk, replace(drawn.given_above, closed=closed), whole)
        gaps = {
            name: max(direct.gaps.get(name, own), own, key=lambda each: each.by_action.total())
            for name, own in usage.gaps.items()
        }
        return replace(usage, gaps=gaps, mix=usage.mix | direct.mix)

    def _immediate(self, policy: str, chunk: Chunk, drawn: Drawn, q: Floats) -> dict[str, Any]:
        choice = drawn.rankings[policy].given_above
        return self.apply_model(policy, choice, drawn.given_above, q, at_action(q, chunk.action))

    def _weigh(self, policy: str, chunk: Chunk, drawn: Drawn) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "gamma": 1.0,
            "horizon": self.layout.longest,
            "log_weight": drawn.log_weight(policy, chunk),
        }
        if chunk.truth is not None:  # a table of items' means cannot value a slate
            fields["true_value"] = np.full(len(chunk), np.nan)
        own = drawn.rankings[policy].by_item
        if drawn.by_item is not None and policy in self.with_marginals:
            fields["marginal_weight"] = (own.logged if own else np.nan) / drawn.by_item.propensity
        if self.depends_on == "item":
            assert drawn.by_item is not None
            choices = {name: each.by_item for name, each in drawn.rankings.items() if each.by_item}
            return fields | self.weigh(policy, choices, drawn.by_item)
        choices = {name: each.given_above for name, each in drawn.rankings.items()}
        fields |= self.weigh(policy, choices, drawn.given_above)
        if fields["unsupported"] is not None:  # a gap after items that it would not show is none
            lost = fields["unsupported"] * (drawn.reach(policy, chunk) > 0)
            fields["unsupported"] = lost if lost.any() else None
        return fields

    def _sums(
        self, chunk: Chunk, drawn: Drawn, scored: ScoredChunk, predictions: dict[str, Floats]
    ) -> dict[str, Any]:
        """For `slates.remarks`. Tests are keyed by claim, policy (None for all) and metric."""
        tests: dict[tuple[behaviour.Claim, str | None, str], Floats] = {}
        is_last, whole = positions_below(chunk) == 0, {}
        for metric in self.config.metrics if self.has_paths else ():
            q = predictions[metric]
            error = self.net(chunk, metric) - at_action(q, chunk.action)
            is_distinct = self.layout.is_distinct
            for claim, lure in behaviour.lures(
                chunk, drawn.given_above, drawn.uniform, q, is_distinct
            ):
                tests[claim, None, metric] = behaviour.tally(chunk, lure * error)
            for name in self.config.policies:
                scores, judged = scored[name, metric], scored.judged.get(name, True)
                assert isinstance(scores, SlateScores)
                whole[name] = behaviour.tally(chunk, drawn.weight(name, chunk) * is_last * judged)
                biases = behaviour.biases(scores, error, self.depths[name], self.is_product)
                for claim, terms in biases:
                    tests[claim, name, metric] = behaviour.tally(chunk, terms * judged)
        counts = dict(enumerate(np.bincount(chunk.steps, chunk.sample_weight)))
        return {"tests": tests, "whole weights": whole, "positions": counts}
