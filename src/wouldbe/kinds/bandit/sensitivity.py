"""How the answers move with the reward model, the propensities and the policy."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wouldbe.config import LOGGER
from wouldbe.inference.confounding import Exposure
from wouldbe.inference.reducer import Measurement, measure
from wouldbe.inference.weights import WeightSummary
from wouldbe.kinds.bandit.scores import one_step_scores
from wouldbe.kinds.base import Assessment
from wouldbe.kinds.discrete import Discrete
from wouldbe.kinds.scored import ScoredChunk, Series, scope_of
from wouldbe.logs.chunk import Chunk
from wouldbe.models.encoding import Encoder, Inputs
from wouldbe.models.propensity import PropensityModel, fit_propensities, log_loss
from wouldbe.models.reward import RewardModel, layer_scores
from wouldbe.policies.choices import Predictions
from wouldbe.policies.decisions import Decisions
from wouldbe.policies.support import LoggingPolicy
from wouldbe.result import TableData
from wouldbe.util.arrays import Floats

EXPLORATION = (0.0, 0.1, 0.25, 0.5)


@dataclass(frozen=True)
class Sensitivity:
    """Rescores one sample on the primary metric (a ratio's numerator), varying one thing."""

    kind: Discrete
    encoder: Encoder
    reward_models: Mapping[str, RewardModel]
    logging_model: PropensityModel | None
    scored: ScoredChunk
    inputs: Inputs
    decisions: Decisions
    q: Predictions

    @property
    def sample(self) -> Chunk:
        return self.decisions.logging.chunk

    @property
    def primary(self) -> str:
        return self.kind.config.primary

    def assessment(self) -> Assessment:
        config, found = self.kind.config, Assessment()
        model = self.logging_model or fit_propensities(
            config, len(self.kind.actions), self.sample, self.encoder, self.inputs
        )
        logged = self.kind.logging_policy(self.sample)
        estimated = self.kind.estimated(logged, model, self.inputs)
        found.tables["reward_model"] = self._model_quality()
        found.tables["propensity_model"] = self._propensity_quality(model, estimated)
        analyses = {"reward_models": self._by_reward_model(), "exploration": self._by_exploration()}
        if self.sample.propensity is not None:
            found.tables["propensity_agreement"] = _agreement(logged, estimated)
            analyses["propensity_effect"] = self._by_propensities(logged, estimated)
        for key, by_policy in analyses.items():
            for name, rows in by_policy.items():
                found.policies[name].sensitivity[key] = self._table(rows)
        if config.propensities == "estimated" and not config.metrics[self.primary].per:
            for name in config.policies:
                found.policies[name].exposure = self._exposure(name)
        return found

    def _table(self, rows: list[dict[str, Any]]) -> TableData:
        is_whole = len(self.sample) == self.kind.rows
        return TableData(rows, {"sample": None if is_whole else len(self.sample)})

    def _model_quality(self) -> TableData:
        sample, rows = self.sample, list(layer_scores(self.reward_models).rows)
        if self.primary not in self.reward_models:
            reward = self.kind.net_reward(sample, self.primary)
            loss, spread = (
                np.mean((reward - self.q.q_hat) ** 2),
                sample.outcomes[self.primary].var(),
            )
            fit = {"rmse": np.sqrt(loss), "r2": 1 - loss / spread if spread else None, "kept": True}
            rows.insert(0, {"metric": self.primary, "layer": "your predictions", **fit})
        if sample.truth is not None:
            final = [row for row in rows if row["metric"] == self.primary and row["kept"]][-1]
            errors = self.q.table + self.kind.costs(self.primary) - sample.truth
            final["rmse_against_truth"] = np.sqrt(np.mean(errors**2))
            rows = [dict.fromkeys(final) | row for row in rows]
        return TableData(rows)

    def _propensity_quality(self, model: PropensityModel, estimated: LoggingPolicy) -> TableData:
        rows: list[dict[str, Any]] = [
            {"source": f"estimated: {name}", "log_loss": loss, "best_model": name == model.name}
            for name, loss in model.losses.items()
        ]
        if (logged := self.sample.propensity) is not None:
            error = np.mean(np.abs(estimated.propensity - logged))
            rows = [row | {"mean_error": error if row["best_model"] else None} for row in rows]
            own = {"source": "logged", "log_loss": log_loss(logged, self.sample.sample_weight)}
            rows.insert(0, dict.fromkeys(rows[0]) | own)
        return self._table(rows)

    def _by_reward_model(self) -> dict[str, list[dict[str, Any]]]:
        config, sample, costs = self.kind.config, self.sample, self.kind.costs(self.primary)
        tables = {"none": np.full_like(self.q.table, sample.outcomes[self.primary].mean()) - costs}
        if model := self.reward_models.get(self.primary):
            for depth, layer in enumerate(model.stacks[0][:-1], start=1):
                simpler = model.predict(self.inputs, self.kind.fold(sample), depth)
                tables[f"up to {layer.name}"] = simpler - costs
        tables["the one in use"] = self.q.table
        names = [name for name in config.policies if config.form(name) != "prob"]
        gains = {
            label: self._gains(self._rescore(self.decisions, table), names)
            for label, table in tables.items()
        }
        return {n: [{"model": k, **_cells(by[n])} for k, by in gains.items()] for n in names}

    def _by_exploration(self) -> dict[str, list[dict[str, Any]]]:
        config, choices = self.kind.config, self.decisions.choices
        uniform = self.kind.chooser(self.decisions.logging).uniform()
        rows: dict[str, list[dict[str, Any]]] = {name: [] for name in config.candidates}
        for share in EXPLORATION if rows else ():
            softer = {
                n: choices[n].mixed_with(uniform, share) for n in rows if n != config.baseline
            }
            scored = self._rescore(replace(self.decisions, choices=choices | softer))
            for name, gain in self._gains(scored, rows).items():
                view = scored.within(scope_of(config, name))
                weights = view[name, self.primary].unit_weights(view.row_index, view.sample_weight)
                ess = WeightSummary.of(weights).ess
                rows[name].append({"share_explored": share, **_cells(gain), "ess": ess})
        return rows

    def _by_propensities(
        self, logged: LoggingPolicy, estimated: LoggingPolicy
    ) -> dict[str, list[dict[str, Any]]]:
        config = self.kind.config
        asked = {
            (name, each): self._value(name, each, name)
            for name in config.candidates
            for each in ("ips", "snips", "dr")
            if each != "dr" or config.form(name) != "prob"
        }
        by_source = {}
        for source, logging in {"logged": logged, "estimated": estimated}.items():
            scored = self._rescore(replace(self.decisions, logging=logging))
            by_source[source] = measure([scored.lean], (), asked.values())
        rows: dict[str, list[dict[str, Any]]] = {name: [] for name in config.candidates}
        for (name, each), series in asked.items():
            values = {source: found[series].value for source, found in by_source.items()}
            rows[name].append({"estimator": each, **values})
        return rows

    def _exposure(self, policy: str) -> Exposure:
        config = self.kind.config
        view = self.scored.within(scope_of(config, policy))
        own, baseline = (  # the logger's own value is observed, not inferred
            0 if config.is_logger(each) else view[each, self.primary].weight
            for each in (policy, config.baseline)
        )
        rows = slice(None) if view.rows is None else view.rows
        weight = (own - baseline) * (1 - self.decisions.logging.propensity[rows])
        if view.sample_weight is not None:
            weight = weight * view.sample_weight / view.sample_weight.mean()
        return Exposure(weight, view[policy, self.primary].residual)

    def _rescore(self, decisions: Decisions, table: Floats | None = None) -> ScoredChunk:
        q = self.q if table is None else Predictions(table, self.sample.action)
        # Without the logger's table and the truth, nothing is computed that goes unused here.
        chunk = replace(self.sample, truth=None)
        logging = replace(decisions.logging, chunk=chunk, table=None, modelled_table=None)
        own = replace(decisions.choices[LOGGER], logged=logging.propensity)
        choices = {
            n: own if self.kind.config.is_logger(n) else c for n, c in decisions.choices.items()
        }
        varied, primary = replace(decisions, logging=logging, choices=choices), self.primary
        scores = {
            (name, primary): one_step_scores(
                self.kind, varied, name, primary, varied.weights(name), q
            )
            for name in choices
        }
        return replace(self.scored, scores=scores, _views={})

    def _value(self, policy: str, estimator: str, held_out_for: str) -> Series:
        scope = scope_of(self.kind.config, held_out_for)
        return Series(self.kind.registry[estimator].terms, policy, self.primary, scope)

    def _gains(self, scored: ScoredChunk, names: Iterable[str]) -> dict[str, Measurement]:
        def value(policy: str, held_out_for: str) -> Series:
            return self._value(policy, self.kind.method(policy).basis, held_out_for)

        gains = {name: value(name, name) - value(self.kind.config.baseline, name) for name in names}
        measured = measure([scored.lean], gains.values())
        return {name: measured[gain] for name, gain in gains.items()}


def _cells(gain: Measurement) -> dict[str, float]:
    return {"gain": gain.value, "standard_error": gain.se}


def _agreement(logged: LoggingPolicy, estimated: LoggingPolicy) -> TableData:
    own, modelled = logged.propensity, estimated.propensity
    groups = np.array_split(np.argsort(own, kind="stable"), min(10, len(own)))
    return TableData(
        [
            {"tenth": tenth, "logged": own[rows].mean(), "estimated": modelled[rows].mean()}
            for tenth, rows in enumerate(groups, start=1)
        ]
    )
