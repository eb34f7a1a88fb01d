"""The description of a log of continuous actions, and its scorer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Self

import numpy as np
import pandas as pd

from wouldbe.errors import ConfigError
from wouldbe.estimators import kernel
from wouldbe.estimators.kernel import KernelScores, Stretch, Window, kernel_weights
from wouldbe.estimators.scores import Scores
from wouldbe.inference.uncertain import BEYOND_NOISE, Caveat
from wouldbe.kinds.base import Assessment, Kind, Method, ScoredLog, Scorer
from wouldbe.kinds.continuous.action_range import ActionRange, Reach, Surroundings
from wouldbe.kinds.continuous.jumps import Profiles, find_jump, profile
from wouldbe.kinds.scored import ScoredChunk
from wouldbe.logs import Log
from wouldbe.logs.chunk import Chunk
from wouldbe.models.bilinear import Curve, DescribedUserLayer
from wouldbe.models.encoding import Encoder, Inputs
from wouldbe.models.learners import Layer, Trees
from wouldbe.models.reward import MIN_FOR_TREES, RewardModel, fit_rewards, layer_scores
from wouldbe.models.user_models import NamedColumns, user_estimator
from wouldbe.policies.code import run_code
from wouldbe.policies.decisions import Usage
from wouldbe.policies.forms import BadOutput
from wouldbe.policies.support import MAX_UNSUPPORTED, Support, Unsupported
from wouldbe.result import Assumption, Reason, TableData
from wouldbe.util.arrays import Floats
from wouldbe.util.wording import number

RANGE_ROWS = 100_000
NARROWINGS = (1, 1 / 2, 1 / 4)  # of the reference bandwidth
MIN_NEAR = 100  # rows within a narrowed kernel
SWEEP = (1 / 4, 1 / 2, 1, 2, 4)
SMOOTH = Assumption(
    name="A smooth response",
    status="partly checked",
    message="The mean outcome has no jump or kink within a bandwidth of a policy's action, such "
    "as at a round price. A jump that the log shows holds back the verdict.",
)


@dataclass(frozen=True)
class Continuous(Kind):
    action_range: ActionRange

    @classmethod
    def of(cls, log: Log, support: Support) -> Self:
        action_range = ActionRange.of(log.sample(RANGE_ROWS).action)
        return cls(log.config, log.actions, log.rows, support, action_range)

    def method(self, policy: str) -> Method:
        if (form := self.config.form(policy)) == "prob":
            return Method("snips", clipped={"clipped_ips": "ips"})
        headline = "dr" if form == "logging" else "local_linear_dr"
        return Method(headline, clipped={"clipped_dr": "dr"}, is_smoothed=form != "logging")

    def usage(self, chunk: Chunk) -> Usage:
        targets, logged = self.targets(chunk), self.action_range
        return _usage(chunk, targets, {n: logged.reach(t) for n, t in targets.items()}, logged)

    def targets(self, chunk: Chunk) -> dict[str, Floats]:
        """By policy, the number that it would choose on each row."""
        names = (name for name in self.config.policies if self.method(name).is_smoothed)
        return {name: self._target(name, chunk) for name in names}

    def fit(self, sample: Chunk) -> "ContinuousScorer":
        config, encoder = self.config, Encoder(sample.covariates)
        inputs = encoder(sample.covariates)
        models = fit_rewards(config, self._layers(encoder, len(sample)), sample, inputs)
        linear, targets = inputs.linear[:, : encoder.straight], self.targets(sample)
        action_range = self.action_range.given(linear, sample.action)
        stretches = {
            name: Stretch() if config.bandwidth else Stretch.fit(t, sample.propensities)
            for name, t in targets.items()
        }

        def silverman(stretch: Floats | float) -> float:
            density = np.average(sample.propensities * stretch, weights=sample.sample_weight)
            return kernel.reference_bandwidth(float(density), self.rows)

        natural = silverman(1)
        reference = config.bandwidth or natural
        usual = float(np.median(sample.action))
        surroundings = {
            name: Surroundings.fit(sample, linear, t, action_range.reach(t, linear), natural)
            for name, t in targets.items()
        }
        scorer = ContinuousScorer(
            self, encoder, models, action_range, usual, reference, surroundings, stretches
        )
        q_hat = models[config.primary].at(inputs, self.fold(sample), sample.action)
        residual = sample.outcomes[config.primary] - q_hat
        bandwidths, unseen = {}, {}
        for name, target in targets.items():
            reach = scorer.reach(name, inputs, target)
            window = _window(sample, target, reach, stretches[name])
            widest = silverman(window.stretch)
            bandwidths[name] = config.bandwidth or _bandwidth(sample, window, widest, residual)
            own, wide = (
                _shortfall(sample, window, reach, each) for each in (bandwidths[name], 4 * widest)
            )
            unseen[name] = own if wide else 0.0  # rounded actions upset only a narrow kernel
        return replace(scorer, bandwidths=bandwidths, unseen=unseen)

    def _target(self, name: str, chunk: Chunk) -> Floats:
        if (always := self.config.policies[name].always) is not None:
            return np.full(len(chunk), float(always))
        if name in chunk.choices:
            return np.asarray(chunk.choices[name], float)
        output = np.ravel(run_code(name, self.config, chunk))
        if len(output) != len(chunk):
            raise ConfigError(f"policies.{name}: it returned a table. Return one number a row.")
        target = pd.to_numeric(pd.Series(output), errors="coerce").to_numpy(float)
        if (is_bad := ~np.isfinite(target)).any():
            raise BadOutput(name, "returned no finite number", chunk.row_index[is_bad])
        return np.asarray(target)

    def _layers(self, encoder: Encoder, rows: int) -> list[Layer]:
        config, straight = self.config, encoder.straight
        curve = Curve(1, straight, self.action_range.low, self.action_range.high)
        # Trees do not see the action: their steps would break the smoothness that kernels need.
        has_trees = straight > 1 and rows >= MIN_FOR_TREES
        layers: list[Layer] = [curve]
        layers += [Trees(1, encoder.is_text, config.seed)] if has_trees else []
        if (own := user_estimator(config, "reward")) is None:
            return layers
        named = NamedColumns.of(config, encoder, [])
        return [DescribedUserLayer(1, own, straight, curve.describe, named=named, otherwise=layers)]


@dataclass(frozen=True)
class ContinuousScorer(Scorer[Profiles]):
    kind: Continuous
    encoder: Encoder
    reward_models: Mapping[str, RewardModel]
    action_range: ActionRange  # given the features
    usual_action: float
    reference_bandwidth: float  # for all rows alike
    surroundings: Mapping[str, Surroundings]  # by policy, as are the rest
    stretches: Mapping[str, Stretch]
    bandwidths: Mapping[str, float] = field(default_factory=dict)
    unseen: Mapping[str, float] = field(default_factory=dict)

    def score(self, chunk: Chunk) -> tuple[ScoredChunk, Usage, Profiles]:
        config, fold, targets = self.kind.config, self.kind.fold(chunk), self.kind.targets(chunk)
        inputs, density = self.encoder(chunk.covariates), chunk.propensities
        reaches = {name: self.reach(name, inputs, target) for name, target in targets.items()}
        windows = {n: _window(chunk, t, reaches[n], self.stretches[n]) for n, t in targets.items()}
        kernels = {n: kernel_weights(w, density, self.bandwidths[n]) for n, w in windows.items()}
        profiles = Profiles()

        def score(outcome: str) -> Callable[[str], Scores]:
            model, reward = self.reward_models[outcome], chunk.outcomes[outcome]
            q_hat = model.at(inputs, fold, chunk.action)

            def of_policy(name: str) -> Scores:
                if name not in targets:
                    weight = chunk.choices.get(name, density) / density
                    own = q_hat
                    if config.form(name) == "prob":  # its model may not depend on the action
                        own = model.at(inputs, fold, np.full(len(chunk), self.usual_action))
                    return Scores(reward=reward, weight=weight, q_hat=own, v_hat=own)
                weights, v_hat = kernels[name], model.at(inputs, fold, targets[name])
                lost, unseen = reaches[name].is_beyond.astype(float), self.unseen[name]
                if outcome == config.primary:
                    offset = (chunk.action - targets[name]) / self.reference_bandwidth
                    profiles.by_policy[name] = profile(offset, reward - v_hat, chunk.cluster)
                scores = KernelScores(
                    reward=reward,
                    weight=weights.plain,
                    q_hat=q_hat,
                    v_hat=v_hat,
                    linear_weight=weights.linear,
                    sharp_weight=weights.sharp,
                    unseen=np.full(len(chunk), unseen) if unseen else None,
                )
                return (
                    replace(scores, unsupported=lost, imputed=lost * v_hat)
                    if lost.any()
                    else scores
                )

            return of_policy

        usage = _usage(chunk, targets, reaches, self.action_range)
        return ScoredChunk.of(config, chunk, score), usage, profiles

    def assess(self, scored: ScoredLog[Profiles], assessment: Assessment) -> None:
        for name, sums in scored.sums.by_policy.items():
            if jump := find_jump(sums, self.reference_bandwidth, self.bandwidths[name]):
                message = (
                    f"'{self.kind.config.primary}' jumps by about {number(jump.size, signed=True)} "
                    f"near the policy's action (at an offset of {number(jump.offset, signed=True)})"
                    ", and the kernel blends the two sides. Log that very action, or set a "
                    "`bandwidth` that stops short of the jump."
                )
                found, primary = assessment.policies[name], self.kind.config.primary
                found.doubts.append(Reason(code="jump", message=message))
                caveat = Caveat("No interval can hold: the reward jumps within the kernel.")
                found.caveats |= dict.fromkeys(product(self.estimators, [primary]), caveat)

    def examine(self, sample: Chunk, scored: ScoredChunk) -> Assessment:
        config, inputs = self.kind.config, self.encoder(sample.covariates)
        found = Assessment(tables={"reward_model": layer_scores(self.reward_models)})
        found.assumptions.append(SMOOTH)
        for name, target in self.kind.targets(sample).items():
            own, scores = found.policies[name], scored[name, config.primary]
            own.bandwidth = self.bandwidths[name]
            own.tables["actions"] = _histogram(sample, target)
            window = _window(sample, target, self.reach(name, inputs, target), self.stretches[name])
            own.tables["bandwidth"] = _sweep(sample, window, scores, own.bandwidth)
            # With no model to absorb the response's curve, these are smoothed most.
            smoothed = product(("ips", "clipped_ips", "snips"), config.metrics)
            own.caveats = dict.fromkeys(smoothed, Caveat(is_biased=True))
        return found

    def reach(self, policy: str, inputs: Inputs, target: Floats) -> Reach:
        linear = inputs.linear[:, : self.encoder.straight]
        band = self.action_range.reach(target, linear)
        return self.surroundings[policy].narrow(linear, target, band)


def _window(chunk: Chunk, target: Floats, reach: Reach, stretch: Stretch) -> Window:
    """A target that lies just outside the range is taken to its edge."""
    shift, offset = np.clip(0, reach.low, reach.high), chunk.action - target
    counts = ~reach.is_beyond & (reach.low <= offset) & (offset <= reach.high)
    logged = np.where(counts, offset - shift, np.inf)
    return Window(logged, reach.low - shift, reach.high - shift, stretch(target))


def _bandwidth(sample: Chunk, window: Window, widest: float, residual: Floats) -> float:
    weights = [kernel_weights(window, sample.propensities, widest * n).sharp for n in NARROWINGS]
    tried = weights[:1] + [each for each in weights[1:] if np.count_nonzero(each) >= MIN_NEAR]
    return widest * NARROWINGS[kernel.widest_steady(np.array(tried) * residual * sample.counts)]


def _shortfall(sample: Chunk, window: Window, reach: Reach, bandwidth: float) -> float:
    """The mass that is neither weighted nor known to lack support, or 0 if chance explains it."""
    mass = kernel_weights(window, sample.propensities, bandwidth).plain + reach.is_beyond
    shares = sample.counts / sample.counts.sum()
    mean = float(shares @ mass)
    errors = shares * (mass - mean)
    se = np.linalg.norm(errors if sample.cluster is None else np.bincount(sample.cluster, errors))
    return 1 - mean if 1 - mean > max(BEYOND_NOISE * float(se), MAX_UNSUPPORTED) else 0.0


def _sweep(sample: Chunk, window: Window, scores: Scores, chosen: float) -> TableData:
    rows = []
    for bandwidth in chosen * np.array(SWEEP):
        plain, _, sharp = (
            np.average(scores.v_hat + weight * scores.residual, weights=sample.sample_weight)
            for weight in kernel_weights(window, sample.propensities, bandwidth)
        )
        rows.append({"bandwidth": bandwidth, "dr": plain, "less_smoothing_bias": sharp})
    return TableData(rows, {"sample": len(sample)})


def _usage(
    chunk: Chunk, targets: dict[str, Floats], reaches: dict[str, Reach], logged: ActionRange
) -> Usage:
    places = {name: logged.places(target, reaches[name]) for name, target in targets.items()}
    return Usage({name: Unsupported.of(each, chunk) for name, each in places.items()})


def _histogram(sample: Chunk, target: Floats) -> TableData:
    edges = np.histogram_bin_edges(np.concatenate([sample.action, target]), 12)
    logged, own = (
        np.histogram(each, edges, weights=sample.counts)[0] / sample.counts.sum()
        for each in (sample.action, target)
    )
    return TableData(
        [
            {"action": f"{low:.4g} to {high:.4g}", "logger_share": one, "policy_share": other}
            for low, high, one, other in zip(edges, edges[1:], logged, own, strict=False)
        ]
    )
