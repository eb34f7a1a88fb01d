"""For one-step logs: how the answers move with the models, the propensities and the policy."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from wouldbe.config import LOGGER
from wouldbe.inference.confounding import LARGEST_ODDS, odds_to_overturn, worst_shift
from wouldbe.inference.quantities import Estimated, Quantity
from wouldbe.inference.reducer import Measurement, measure
from wouldbe.inference.weights import WeightSummary
from wouldbe.kinds.base import Remarks
from wouldbe.models.propensity import log_loss
from wouldbe.models.summary import trial_rows, trials_table
from wouldbe.result import Chart, Reason, Table
from wouldbe.scored import ScoredChunk, Series
from wouldbe.study import Study
from wouldbe.util.arrays import Floats, at_action
from wouldbe.util.wording import count, number

if TYPE_CHECKING:
    from wouldbe.kinds.bandit import Bandit

EXPLORATION = (0.0, 0.1, 0.25, 0.5)
ODDS = (1.0, 1.1, 1.25, 1.5, 2.0, 3.0, 5.0)
COMPARED = ("ips", "snips", "dr")


class Sensitivity:
    """Works on the study sample, and on the primary metric (a ratio's numerator)."""

    def __init__(self, kind: "Bandit", study: Study) -> None:
        self.kind, self.study, self.config = kind, study, kind.config
        self.sample, self.primary = study.fitted.sample, kind.config.primary
        self.inputs = kind.encoder(self.sample.features)
        self.logger = kind.logger(self.sample, self.inputs)
        self.choices = kind.choices(self.sample, self.logger, self.inputs)
        self.q = kind.predict(self.sample, self.inputs, self.primary)
        self.candidates = [
            name
            for name in self.config.policies
            if not study.is_baseline(name) and not study.gain(name, self.primary).no_point
        ]
        is_whole = len(self.sample) == study.log.rows
        self.basis = "" if is_whole else f" From a sample of {count(len(self.sample), 'row')}."
        self.found: dict[str | None, Remarks] = {n: Remarks() for n in (None, *self.candidates)}

    def remarks(self) -> dict[str | None, Remarks]:
        self._model_quality()
        self._reward_models()
        self._exploration()
        self._propensities()
        for name in self.candidates if self.config.propensities == "estimated" else ():
            self._confounding(name)
        return self.found

    def _model_quality(self) -> None:
        rows = trial_rows(self.kind.reward_models)
        if self.primary not in self.kind.reward_models:
            reward = self.sample.outcomes[self.primary]
            loss, spread = (
                np.mean((reward - at_action(self.q, self.sample.action)) ** 2),
                reward.var(),
            )
            fit = {"rmse": np.sqrt(loss), "r2": 1 - loss / spread if spread else None, "kept": True}
            rows.insert(0, {"metric": self.primary, "layer": "your predictions", **fit})
        if self.sample.truth is not None:
            final = [row for row in rows if row["metric"] == self.primary and row["kept"]][-1]
            final["rmse_against_truth"] = np.sqrt(np.mean((self.q - self.sample.truth) ** 2))
            rows = [dict.fromkeys(final) | row for row in rows]
        self.found[None].tables["reward_model"] = trials_table(rows)

    def _reward_models(self) -> None:
        variants = {"none": np.full_like(self.q, self.sample.outcomes[self.primary].mean())}
        if model := self.kind.reward_models.get(self.primary):
            fold = self.kind.fold(self.sample)
            for depth, layer in enumerate(model.stacks[0][:-1], start=1):
                variants[f"up to {layer.name}"] = model.predict(self.inputs, fold, depth)
        variants["the one in use"] = self.q
        names = [name for name in self.candidates if self.kind.form(name) != "prob"]
        gains = {label: self._gains(self._rescore(q=q), names) for label, q in variants.items()}
        for name in names:
            self.found[name].tables["reward_models"] = Table(
                title="Sensitivity to the reward model",
                note="DR's gain under simpler models. With right propensities the gains agree "
                f"within their standard errors.{self.basis}",
                section="sensitivity",
                rows=[{"model": label, **_cells(by[name])} for label, by in gains.items()],
            )

    def _exploration(self) -> None:
        uniform = self.kind.chooser(self.sample, self.logger).uniform()
        names = [name for name in self.candidates if not self.kind.is_logger(name)]
        rows: dict[str, list[dict[str, Any]]] = {name: [] for name in names}
        for share in EXPLORATION if names else ():
            softer = {name: self.choices[name].mixed_with(uniform, share) for name in names}
            scored = self._rescore(choices=self.choices | softer)
            for name, gain in self._gains(scored, names).items():
                view = scored.within(self.kind.scope(name))
                weights = view[name, self.primary].unit_weights(view.row_index, view.sample_weight)
                ess = WeightSummary.of(weights).ess
                rows[name].append({"share_explored": share, **_cells(gain), "ess": ess})
        for name in names:
            self.found[name].tables["exploration"] = Table(
                title="Making it more stochastic",
                note="The gain if this share of its decisions were made at random. Exploring "
                f"usually gives up some gain for a larger effective sample.{self.basis}",
                section="sensitivity",
                rows=rows[name],
                chart=Chart(kind="lines", x="share_explored", y=["gain"]),
            )

    def _propensities(self) -> None:
        kind, sample = self.kind, self.sample
        if (model := kind.propensity_model or kind.stand_in) is None:
            model, losses = kind.fit_propensities(sample, self.inputs)
        else:
            losses = kind.propensity_losses
        estimated = kind.estimated_logger(model, sample, self.inputs)
        rows: list[dict[str, Any]] = [
            {"source": f"estimated: {name}", "log_loss": loss, "best_model": name == model.name}
            for name, loss in losses.items()
        ]
        if (logged := sample.propensity) is not None:
            error = np.mean(np.abs(estimated.propensity - logged))
            rows = [row | {"mean_error": error if row["best_model"] else None} for row in rows]
            own = {"source": "logged", "log_loss": log_loss(logged, sample.sample_weight)}
            rows.insert(0, dict.fromkeys(rows[0]) | own)
            self.found[None].tables["propensity_agreement"] = _agreement(
                logged, estimated.propensity
            )
            self._effect_of_propensities(estimated)
        self.found[None].tables["propensity_model"] = Table(
            title="Logged and estimated propensities",
            note="Out-of-fold log loss: lower is better, and no model should clearly beat true "
            f"logged propensities. The error is against the logged ones.{self.basis}",
            section="propensities",
            rows=rows,
        )

    def _effect_of_propensities(self, estimated: Any) -> None:
        names = [name for name in self.candidates if not self.kind.is_logger(name)]
        asked = {
            (name, each): self._value(name, each, name)
            for name in names
            for each in COMPARED
            if not self.study.ask.why_not(each, name)
        }
        by_source = {
            source: measure([self._rescore(logger=logger).lean], (), asked.values())
            for source, logger in (
                ("logged", self.kind.logger(self.sample)),
                ("estimated", estimated),
            )
        }
        for name in names:
            self.found[name].tables["propensity_effect"] = Table(
                title="Its value under logged and estimated propensities",
                note="A large difference shows an estimator that leans on the propensities; DR "
                f"should move least.{self.basis}",
                section="propensities",
                rows=[
                    {"estimator": each} | {s: found[value].value for s, found in by_source.items()}
                    for (policy, each), value in asked.items()
                    if policy == name
                ],
            )

    def _confounding(self, name: str) -> None:
        scored, baseline = self.study.fitted.scored_sample, self.config.baseline
        view, gain = (
            scored.within(self.kind.scope(name)),
            self.study.gain(name, self.primary).point.value,
        )
        if self.config.metrics[self.primary].per or not (np.isfinite(gain) and len(view.row_index)):
            return

        def reweighted(policy: str) -> Any:  # the logger's own value is observed, not inferred
            return 0 if self.kind.is_logger(policy) else view[policy, self.primary].weight

        propensity = self.logger.propensity[slice(None) if view.rows is None else view.rows]
        exposure = (reweighted(name) - reweighted(baseline)) * (1 - propensity)
        if view.sample_weight is not None:
            exposure = exposure * view.sample_weight / view.sample_weight.mean()
        residual = view[name, self.primary].residual
        odds = odds_to_overturn(gain, exposure, residual)
        size = number(odds) if np.isfinite(odds) else f"more than {LARGEST_ODDS:g}"
        message = (
            "The gain's sign could be overturned by a hidden factor that changes the odds of the "
            f"logged action by a factor of {size}."
        )
        self.found[name].notes.append(Reason(code="hidden_confounding", message=message))
        self.found[name].diagnostics["confounding_to_overturn"] = odds
        self.found[name].tables["confounding"] = Table(
            title="Hidden confounding",
            note="The least and most that the gain could be, sampling noise aside, if something "
            "outside the features changed the logger's odds by this ratio. The sign is safe until "
            "a line crosses zero.",
            section="sensitivity",
            rows=[
                {
                    "odds_ratio": each,
                    "least_gain": gain - worst_shift(each, exposure, -residual),
                    "most_gain": gain + worst_shift(each, exposure, residual),
                }
                for each in ODDS
            ],
            chart=Chart(kind="lines", x="odds_ratio", y=["least_gain", "most_gain"], log_x=True),
        )

    def _rescore(
        self, q: Floats | None = None, choices: Any = None, logger: Any = None
    ) -> ScoredChunk:
        choices, logger = dict(choices or self.choices), logger or self.logger
        for name in filter(self.kind.is_logger, choices):
            choices[name] = replace(choices[LOGGER], logged=logger.propensity)
        predictions = {self.primary: self.q if q is None else q}
        # Without the table and the truth, nothing is computed that these analyses do not use.
        sample, logger = replace(self.sample, truth=None), replace(logger, table=None, guess=None)
        return self.kind.score_with(sample, logger, choices, predictions)

    def _value(self, policy: str, estimator: str, judged_like: str) -> Quantity:
        terms, scope = self.kind.registry[estimator].terms, self.kind.scope(judged_like)
        return Estimated(Series(terms, policy, self.primary, scope))

    def _gains(self, scored: ScoredChunk, names: Iterable[str]) -> dict[str, Measurement]:
        def value(policy: str, judged_like: str) -> Quantity:
            return self._value(policy, self.kind.headline(policy), judged_like)

        gains = {name: value(name, name) - value(self.config.baseline, name) for name in names}
        measured = measure([scored.lean], gains.values())
        return {name: measured[gain] for name, gain in gains.items()}


def _cells(gain: Measurement) -> dict[str, float]:
    return {"gain": gain.value, "standard_error": gain.se}


def _agreement(logged: Floats, estimated: Floats) -> Table:
    groups = np.array_split(np.argsort(logged, kind="stable"), min(10, len(logged)))
    return Table(
        title="Estimated against logged propensities",
        note="Rows in tenths by logged propensity. The lines meet where the features explain the "
        "logger; a flat estimate means that it used something they omit.",
        section="propensities",
        rows=[
            {"tenth": tenth, "logged": logged[rows].mean(), "estimated": estimated[rows].mean()}
            for tenth, rows in enumerate(groups, start=1)
        ],
        chart=Chart(kind="lines", x="tenth", y=["logged", "estimated"]),
    )
