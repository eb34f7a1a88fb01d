"""The distribution of an episode's return under a policy: logged returns, reweighted."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from wouldbe.config import LOGGER
from wouldbe.episodes.trust import path_ess
from wouldbe.estimators.episodes import EpisodeScores
from wouldbe.inference.steps import logarithm
from wouldbe.result import Chart, Table
from wouldbe.util.arrays import Floats
from wouldbe.util.wording import number

if TYPE_CHECKING:
    from wouldbe.study import Study

LEVELS = np.array([0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 1.0])
POINTS = 41


@dataclass(frozen=True)
class Distribution:
    values: Floats  # rising
    shares: Floats

    @classmethod
    def of(cls, values: Floats, log_weights: Floats) -> "Distribution":
        order = np.argsort(values)
        order = order[log_weights[order] > -np.inf]
        weights = np.exp(log_weights[order] - log_weights.max())
        return cls(values[order], weights / weights.sum())

    def cdf(self, points: Floats) -> Floats:
        return np.append(0, self.shares.cumsum())[np.searchsorted(self.values, points, "right")]

    def quantiles(self, levels: Floats) -> Floats:
        return self.values[np.searchsorted(self.shares.cumsum()[:-1], levels - 1e-12)]

    def worst_means(self, levels: Floats, sign: int) -> Floats:
        """CVaR: the mean of the worst such share of episodes. Of them all, it is the mean."""
        values, shares = self.values[::sign], self.shares[::sign]
        masses, sums = np.append(0, shares.cumsum()), np.append(0, (values * shares).cumsum())
        return np.asarray(np.interp(levels, masses, sums) / levels)


def distribution(study: "Study", policy: str) -> Distribution:
    returns, log_weights = [], []
    for load in study.scored.parts:
        part = load().within(study.kind.scope(policy))
        s = part[policy, study.config.primary]
        assert isinstance(s, EpisodeScores)
        counted = 0 if part.sample_weight is None else logarithm(part.sample_weight)
        returns.append(s.returns[s.last])
        log_weights.append((s.log_weight + counted)[s.last])
    return Distribution.of(np.concatenate(returns), np.concatenate(log_weights))


def return_tables(study: "Study", policy: str, logged: Distribution) -> Iterator[tuple[str, Table]]:
    config, ess = study.config, path_ess(study, policy)
    if (
        not ess
        or config.metrics[config.primary].per
        or study.value(policy, config.primary).no_point
    ):
        return
    own = logged if policy == LOGGER else distribution(study, policy)
    worth = f"It rests on whole-episode weights, which leave {number(ess)} effective episodes."
    yield "return_cdf", _cdf(own, logged, ess, config.decision.confidence, worth)
    yield "return_quantiles", _quantiles(own, logged, config.metrics[config.primary].sign, worth)


def _cdf(own: Distribution, logged: Distribution, ess: float, level: float, worth: str) -> Table:
    levels = np.linspace(0, 1, POINTS)
    points = np.unique([own.quantiles(levels), logged.quantiles(levels)])
    band = np.sqrt(np.log(2 / (1 - level)) / (2 * ess))  # Dvoretzky, Kiefer and Wolfowitz's
    return Table(
        title="Distribution of returns",
        note="The share of episodes whose return is at most the value shown. The table has an "
        f"approximate band for the policy's. {worth}",
        section="estimators",
        rows=[
            {"return": x, "policy": p, "low": max(p - band, 0), "high": min(p + band, 1)}
            | {"logger": q}
            for x, p, q in zip(points, own.cdf(points), logged.cdf(points), strict=True)
        ],
        chart=Chart(kind="lines", x="return", y=["policy", "logger"]),
    )


def _quantiles(own: Distribution, logged: Distribution, sign: int, worth: str) -> Table:
    columns = {
        "level": LEVELS,
        "quantile": own.quantiles(LEVELS),
        "cvar": own.worst_means(LEVELS, sign),
        "logger_quantile": logged.quantiles(LEVELS),
        "logger_cvar": logged.worst_means(LEVELS, sign),
    }
    return Table(
        title="Quantiles and CVaR of the return",
        note="CVaR is the mean return of the worst such share of episodes; at level 1 it is the "
        f"mean, and equals sntis. {worth} A level that few of them fall in is a guess.",
        section="estimators",
        rows=[dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
        chart=Chart(kind="lines", x="level", y=["cvar", "logger_cvar"]),
    )
