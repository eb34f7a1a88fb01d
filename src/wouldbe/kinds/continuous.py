"""One decision a row, where the action is a number such as a price."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wouldbe.errors import ConfigError
from wouldbe.estimators import kernel
from wouldbe.estimators.kernel import KernelScores, Window, kernel_weights
from wouldbe.estimators.scores import Scores
from wouldbe.kinds.base import Kind, Remarks, Usage
from wouldbe.kinds.discrete import examples_of
from wouldbe.logs.chunk import Chunk
from wouldbe.models.bilinear import Curve, DescribedUserLayer
from wouldbe.models.encoding import Encoder, Inputs
from wouldbe.models.folds import MapFolds, fold_of
from wouldbe.models.learners import Layer, Trees
from wouldbe.models.reach import Reach
from wouldbe.models.reward import MIN_FOR_TREES, cross_fit
from wouldbe.models.summary import trial_rows, trials_table
from wouldbe.policies.choices import BadOutput, Choice, run_code
from wouldbe.policies.support import Gaps
from wouldbe.result import Assumption, Chart, Estimate, Table
from wouldbe.scored import ScoredChunk
from wouldbe.util.arrays import Floats, Ints
from wouldbe.util.user_code import load_estimator

if TYPE_CHECKING:
    from wouldbe.logs import Log
    from wouldbe.study import Study

RANGE_ROWS = 100_000
NARROWINGS = (1, 1 / 2, 1 / 4)  # of the reference bandwidth
MIN_NEAR = 100  # rows within a narrowed kernel
SWEEP = (1 / 4, 1 / 2, 1, 2, 4)
SMOOTH = Assumption(
    name="A smooth response",
    status="partly checked",
    message="The mean outcome has no jump or kink within a bandwidth of a policy's action, such "
    "as at a round price. The bandwidth narrows where the log shows one.",
)


class Continuous(Kind):
    unit = "decision"
    registry = kernel.ESTIMATORS

    def read(self, log: "Log") -> None:
        self.reach = Reach.of(log.sample(RANGE_ROWS).action)

    def headline(self, policy: str) -> str:
        return "snips" if self.form(policy) == "prob" else "dr"

    def is_smoothed(self, policy: str) -> bool:
        return self.form(policy) not in ("logging", "prob")

    def clipped(self, policy: str) -> dict[str, str]:
        return {"clipped_ips": "ips"} if self.form(policy) == "prob" else {"clipped_dr": "dr"}

    def targets(self, chunk: Chunk) -> dict[str, Floats]:
        """By policy, the number that it would choose on each row."""
        return {name: self._target(name, chunk) for name in self.policies if self.is_smoothed(name)}

    def _target(self, name: str, chunk: Chunk) -> Floats:
        if (always := self.config.policies[name].always) is not None:
            return np.full(len(chunk), float(always))
        if name in chunk.choices:
            return np.asarray(chunk.choices[name], float)
        output = np.ravel(run_code(name, self.config, chunk))
        if len(output) != len(chunk):
            raise ConfigError(f"policies.{name}: it returned a table. Return one number a row.")
        target = pd.to_numeric(pd.Series(output), errors="coerce").to_numpy(float)
        if not np.isfinite(target).all():
            raise BadOutput(
                name, "returned no finite number", chunk.row_index[~np.isfinite(target)]
            )
        return np.asarray(target)

    def usage(self, chunk: Chunk) -> Usage:
        return self._usage(chunk, self.targets(chunk), *self.reach.limits(len(chunk)))

    def _usage(self, chunk: Chunk, targets: dict[str, Floats], low: Floats, high: Floats) -> Usage:
        lost = {
            name: Choice(t, novel=self.reach.beyond(t, low, high)) for name, t in targets.items()
        }
        return Usage({name: Gaps.of(each, None, [], chunk) for name, each in lost.items()})

    def fit(self, sample: Chunk, map_folds: MapFolds = map) -> None:
        self.encoder = Encoder(sample.features)
        inputs, fold = self.encoder(sample.features), self._fold(sample)
        self.reach = self.reach.given(inputs.linear[:, : self.encoder.straight], sample.action)
        self.means = {
            o: np.average(y, weights=sample.sample_weight) for o, y in sample.outcomes.items()
        }
        layers, folds = self._layers(len(sample)), self.config.models.folds
        self.reward_models = {
            outcome: cross_fit(layers, examples_of(sample, inputs, values), fold, folds, map_folds)
            for outcome, values in sample.outcomes.items()
        }
        primary = self.config.primary
        residual = sample.outcomes[primary] - self.reward_models[primary].at(
            inputs, fold, sample.action
        )
        self.bandwidths = {
            name: self.config.bandwidth or self._bandwidth(sample, inputs, target, residual)
            for name, target in self.targets(sample).items()
        }

    def _layers(self, rows: int) -> list[Layer]:
        config, straight = self.config, self.encoder.straight
        curve = Curve(1, straight, self.reach.low, self.reach.high)
        own = load_estimator(config.models.reward, config.folder, "models.reward")
        if own is not None:
            return [DescribedUserLayer(1, own, straight, curve.describe)]
        # Trees do not see the action: their steps would break the smoothness that kernels need.
        has_trees = straight > 1 and rows >= MIN_FOR_TREES
        return [curve, Trees(1, self.encoder.is_text, config.seed)] if has_trees else [curve]

    def _bandwidth(self, sample: Chunk, inputs: Inputs, target: Floats, residual: Floats) -> float:
        assert sample.propensity is not None
        mean_density = float(np.average(sample.propensity, weights=sample.sample_weight))
        widest = kernel.reference_bandwidth(mean_density, self.rows)
        weights = [self._weights(sample, inputs, target, widest * each)[1] for each in NARROWINGS]
        tried = weights[:1] + [each for each in weights[1:] if np.count_nonzero(each) >= MIN_NEAR]
        counted = residual if sample.sample_weight is None else residual * sample.sample_weight
        return widest * NARROWINGS[kernel.widest_steady(np.array(tried) * counted)]

    def _limits(self, inputs: Inputs) -> tuple[Floats, Floats]:
        return self.reach.limits(len(inputs.linear), inputs.linear[:, : self.encoder.straight])

    def _weights(
        self, chunk: Chunk, inputs: Inputs, target: Floats, bandwidth: float
    ) -> tuple[Floats, Floats, Floats]:
        """The plain and sharp kernel weights, and the mass that has no support."""
        assert chunk.propensity is not None
        low, high = self._limits(inputs)
        unsupported = sum(self.reach.beyond(target, low, high).values(), np.zeros(len(chunk)))
        target = target.clip(low, high)
        distance = np.where(unsupported, np.inf, chunk.action - target)
        window = Window(distance, low - target, high - target)
        return *kernel_weights(window, chunk.propensity, bandwidth), unsupported

    def score(self, chunk: Chunk) -> tuple[ScoredChunk, Usage]:
        assert chunk.propensity is not None
        inputs, fold, targets = self.encoder(chunk.features), self._fold(chunk), self.targets(chunk)
        weights = {
            n: self._weights(chunk, inputs, t, self.bandwidths[n]) for n, t in targets.items()
        }
        scores: dict[tuple[str, str], Scores] = {}
        for outcome, model in self.reward_models.items():
            predicted = model.at(inputs, fold, chunk.action)
            for name in self.policies:
                fields: dict[str, Any] = {"reward": chunk.outcomes[outcome], "predicted": predicted}
                if name in targets:
                    weight, sharp, lost = weights[name]
                    fields["expected"] = model.at(inputs, fold, targets[name])
                    if lost.any():
                        fields |= {"unsupported": lost, "imputed": lost * fields["expected"]}
                    scores[name, outcome] = KernelScores(
                        weight=weight, sharp_weight=sharp, **fields
                    )
                    continue
                if self.form(name) == "prob":  # its headline's residual is from the mean
                    fields["predicted"] = np.full(len(chunk), self.means[outcome])
                weight = chunk.choices.get(name, chunk.propensity) / chunk.propensity
                scores[name, outcome] = Scores(weight=weight, expected=predicted, **fields)
        judged = self.judged(chunk)
        scored = ScoredChunk(
            chunk.row_index, chunk.sample_weight, chunk.cluster, scores, judged, chunk.segments
        )
        return scored, self._usage(chunk, targets, *self._limits(inputs))

    def _fold(self, chunk: Chunk) -> Ints:
        return fold_of(chunk.split_hash, self.config.models.folds)

    def remarks(self, study: "Study") -> dict[str | None, Remarks]:
        tables = {"reward_model": trials_table(trial_rows(self.reward_models))}
        found: dict[str | None, Remarks] = {None: Remarks(tables, assumptions=[SMOOTH])}
        sample = study.fitted.sample
        for name, target in self.targets(sample).items():
            found[name] = Remarks(
                {
                    "actions": _histogram(sample, target),
                    "bandwidth": self._sweep(study, name, target),
                },
                diagnostics={"bandwidth": self.bandwidths[name]},
                estimates={
                    (each, metric): _covering(study, each, name, metric)
                    for each in self.estimators.keys() & {"ips", "clipped_ips", "snips"}
                    for metric in self.config.metrics
                },
            )
        return found

    def _sweep(self, study: "Study", name: str, target: Floats) -> Table:
        sample, scores = study.fitted.sample, study.fitted.scored_sample[name, self.config.primary]
        inputs, rows = self.encoder(sample.features), []
        for bandwidth in self.bandwidths[name] * np.array(SWEEP):
            plain, sharp = (
                np.average(scores.expected + weight * scores.residual, weights=sample.sample_weight)
                for weight in self._weights(sample, inputs, target, bandwidth)[:2]
            )
            rows.append({"bandwidth": bandwidth, "dr": plain, "less_smoothing_bias": sharp})
        return Table(
            title="Bandwidth sweep",
            note=f"The policy's value on {len(sample):,} rows; the middle bandwidth is the one in "
            "use. Narrow kernels are noisy, and wide ones blur the response.",
            section="sensitivity",
            rows=rows,
            chart=Chart(kind="lines", x="bandwidth", y=["dr", "less_smoothing_bias"], log_x=True),
        )


def _covering(study: "Study", estimator: str, policy: str, metric: str) -> Estimate:
    """With no model to absorb the curve it is smoothed most, so it spans DR's interval too."""
    own, headline = (study.by_estimator(each, policy, metric) for each in (estimator, "dr"))
    if own.low is None or own.high is None or headline.low is None or headline.high is None:
        return own
    ends = {"low": min(own.low, headline.low), "high": max(own.high, headline.high)}
    return own.model_copy(update=ends)


def _histogram(sample: Chunk, target: Floats) -> Table:
    edges = np.histogram_bin_edges(np.concatenate([sample.action, target]), 12)
    logged, own = (
        np.histogram(each, edges, weights=sample.sample_weight)[0]
        for each in (sample.action, target)
    )
    return Table(
        title="Action mix",
        note="Where the logger and the policy set the action. The policy is judged only by logged "
        "rows that lie near its own choice for the same context.",
        section="support",
        rows=[
            {
                "action": f"{low:.4g} to {high:.4g}",
                "logger_share": by_logger,
                "policy_share": by_own,
            }
            for low, high, by_logger, by_own in zip(
                edges, edges[1:], logged / logged.sum(), own / own.sum(), strict=False
            )
        ],
        chart=Chart(kind="bars", x="action", y=["logger_share", "policy_share"]),
    )
