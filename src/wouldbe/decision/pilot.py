"""The trial that would settle what the logs cannot."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from wouldbe.config.schema import LOGGER, Decision
from wouldbe.decision.gates import MIN_EVENTS
from wouldbe.estimation.estimates import Estimates
from wouldbe.inference.multiplicity import verdict_tail
from wouldbe.inference.weights import MIN_ESS
from wouldbe.logs import Log
from wouldbe.result import PilotPlan

POWER = 0.8
EVEN_SHARE, CAUTIOUS_SHARE = 0.5, 0.2  # even is quickest; cautious if the candidate looks worse
HEADROOM = 1.1  # the trial's own model is imperfect, and its interval wider than the normal one
LARGEST_EFFECT = 0.2  # in standard deviations: a wild estimate must not promise a tiny trial


@dataclass(frozen=True)
class Trial:
    """A trial of the candidate against the baseline, evaluated on its own logs."""

    unit: str
    share: float
    variance: float  # of the gain, from one unit
    margin: float  # the distance from `min_gain` that it is sized for
    least_units: float  # to pass the verdict's gates on evidence
    units_a_day: float

    def plan(self, decision: Decision) -> PilotPlan | None:
        if not (self.margin > 0 and np.isfinite(self.variance + self.least_units)):
            return None
        z = ndtri(POWER) - ndtri(verdict_tail(decision.confidence, candidates=1))
        units = max(self.variance * (z / self.margin) ** 2, self.least_units)
        step = 10 ** max(int(math.log10(units)) - 1, 0)
        units = math.ceil(units / step) * step
        return PilotPlan(
            share=self.share,
            decisions=units,
            days=units / self.units_a_day,
            detectable_gain=self.margin,
            power=POWER,
        )


def trial_of(estimates: Estimates, log: Log, policy: str) -> Trial:
    config, logged = estimates.config, estimates.aggregates(LOGGER)
    fitted, variance = estimates.estimands.fitted, estimates.outcome_variance(config.primary)
    gain = estimates.gain(policy, config.primary).point
    excess = config.metrics[config.primary].sign * gain.value - config.decision.min_gain
    share = CAUTIOUS_SHARE if excess < 0 else EVEN_SHARE
    largest = LARGEST_EFFECT * np.sqrt(variance)
    least = 5.0 * MIN_ESS
    if fitted.usual_value is not None:
        rate = logged.events[0] / max(logged.weights.population, 1)
        least = max(least, 1.5 * MIN_EVENTS / rate) if rate else np.inf
    noise = estimates.logged(config.primary).point
    # The variance's relative error. Under heavy tails a sample mostly shows too little of both.
    doubt = np.sqrt(noise.fourths) / noise.squares if noise.squares else 0
    paired = fitted.scorer.trial_variance(fitted.sample, policy, share)
    span = log.span
    days = (span[1] - span[0]).total_seconds() / 86_400 if span else 0
    return Trial(
        unit=config.shape.unit,
        share=share,
        variance=(variance / (share * (1 - share)) if paired is None else paired)
        * HEADROOM
        * (1 + 2 * doubt) ** 2,
        margin=float(np.fmin(np.fmax(abs(excess), gain.se), largest)),
        least_units=least / share,
        units_a_day=logged.weights.population / days if days >= 1 else np.nan,
    )
