"""What differs between kinds of log. All else, from tallies to verdicts, is shared."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from wouldbe.config import LOGGER, Config
from wouldbe.estimators.scores import Estimator
from wouldbe.inference.reducer import merge
from wouldbe.inference.uncertain import Uncertain
from wouldbe.logs.chunk import Chunk
from wouldbe.models.folds import MapFolds
from wouldbe.policies.support import Gaps, Support
from wouldbe.result import Assumption, Estimate, Reason, Table
from wouldbe.scored import Judged, Scope, ScoredChunk
from wouldbe.util.arrays import Bools, Floats
from wouldbe.util.threads import Item, Outcome, in_threads

if TYPE_CHECKING:
    from wouldbe.logs import Log
    from wouldbe.study import Study


@dataclass(frozen=True)
class Usage:
    """What one chunk shows of what the policies do, whatever it earns. Keyed by policy."""

    gaps: dict[str, Gaps] = field(default_factory=dict)
    forbidden: dict[str, Gaps] = field(default_factory=dict)  # the gaps that `eligible` makes
    mix: dict[str, Floats] = field(default_factory=dict)  # expected decisions, by action
    # For a `prob` policy: decisions in which it may have chosen what the logger could not.
    blind: dict[str, float] = field(default_factory=dict)
    stochastic_rows: dict[str, int] = field(default_factory=dict)
    extra: dict[Any, Any] = field(default_factory=dict)  # a kind's own sums

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**merge(vars(self), vars(other)))


@dataclass
class Remarks:
    """What a kind adds to the result, for one policy or for the log as a whole."""

    tables: dict[str, Table] = field(default_factory=dict)
    gaps: list[Reason] = field(default_factory=list)  # each gives `revise`
    doubts: list[Reason] = field(default_factory=list)  # each caps the verdict at `pilot`
    notes: list[Reason] = field(default_factory=list)  # shown beside any doubts
    diagnostics: dict[str, Any] = field(default_factory=dict)
    # By estimator and metric, in place of the usual: for one whose own assumption fails.
    estimates: dict[tuple[str, str], Estimate] = field(default_factory=dict)
    assumptions: list[Assumption] = field(default_factory=list)  # for the log as a whole


class Kind:
    """Made for one log, fitted once on its training sample, then pickled to whoever scores."""

    unit: ClassVar[str]  # the noun for one independent draw
    registry: ClassVar[Mapping[str, Estimator]]

    def __init__(self, config: Config, actions: list[str], rows: int, support: Support) -> None:
        self.config, self.actions, self.rows, self.support = config, actions, rows, support
        self.learned: dict[str, Any] = {}  # deployable policies, by name
        self.width = max(len(actions), 1)  # of its tables, which sets the rows in a chunk

    def read(self, log: "Log") -> None:
        """Takes what it needs from the log besides chunks."""

    def usage(self, chunk: Chunk) -> Usage:
        """Runs the policies that need no fitting, so that `check` can try their support."""
        raise NotImplementedError

    def fit(self, sample: Chunk, map_folds: MapFolds = map) -> None:
        raise NotImplementedError

    def score(self, chunk: Chunk) -> tuple[ScoredChunk, Usage]:
        """Scores every name in `policies` on every outcome."""
        raise NotImplementedError

    def each(self, work: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
        """On several threads, unless the user's own code takes part: it may not expect them."""
        models, policies = self.config.models, self.config.policies.values()
        has_own = any(each is not None for each in (models.reward, models.propensity))
        has_code = any(policy.python or policy.mlflow for policy in policies)
        return (map if has_own or has_code else in_threads)(work, items)

    def headline(self, policy: str) -> str:
        """The estimator that decides. It follows from the config alone."""
        raise NotImplementedError

    def clipped(self, policy: str) -> dict[str, str]:
        """Estimators that take the `clip`, each with its unclipped twin; the last is tested."""
        return {}

    def cross_check(self, policy: str) -> str | None:
        """Another consistent estimator, which must agree with the headline within noise."""
        return None

    def is_smoothed(self, policy: str) -> bool:
        """If so, its scores have a `smoothing_bias`, and its intervals allow for it."""
        return False

    def widen(self, study: "Study", uncertain: Uncertain, policy: str, metric: str) -> Uncertain:
        """Any allowance of this kind's own for what one policy's weights left undrawn."""
        return uncertain

    def unknown_range(self, low: float, high: float) -> tuple[float, float]:
        """What a row may earn where the logger never went, given what a logged row may."""
        return low, high

    def remarks(self, study: "Study") -> dict[str | None, Remarks]:
        """By policy; None for the log as a whole."""
        return {}

    def locate(self, study: "Study", row_indices: Sequence[int]) -> list[str]:
        """Words for the units that hold these rows."""
        if row_indices and self.config.kind in ("episodes", "slates"):
            return [f"{self.unit} {label}" for label in study.log.unit_labels(row_indices)]
        return study.log.locate(row_indices) if row_indices else []

    def pilot_variance(self, study: "Study", policy: str, share: float) -> float:
        """Of the gain from one unit of a trial that gives the policy this share of traffic."""
        return study.outcome_variance(self.config.primary) / (share * (1 - share))

    @property
    def estimators(self) -> dict[str, Estimator]:
        asked = self.config.estimators
        names = self.registry if asked == "all" else [*asked, *map(self.headline, self.policies)]
        return {name: estimator for name, estimator in self.registry.items() if name in names}

    @property
    def training_rows(self) -> int:
        """DR is unbiased whatever the model, so this cap costs only a little width."""
        return 100_000

    @property
    def guesses_design(self) -> bool:
        """Whether the scores' expected squares come from a model of the logger."""
        return False

    @property
    def policies(self) -> list[str]:
        return list(dict.fromkeys([LOGGER, *self.config.policies]))

    def form(self, policy: str) -> str:
        return self.config.policies[policy].form if policy in self.config.policies else "logging"

    def is_logger(self, policy: str) -> bool:
        return policy == LOGGER or (
            self.form(policy) == "logging" and not self.config.policies[policy].epsilon
        )

    def unmet(self, need: str, policy: str, is_deterministic: bool) -> str | None:
        """Why an estimator with this need does not apply to the policy."""
        if need == "model" and self.form(policy) == "prob":
            return "It needs the policy's probability of every action, not of the logged one alone."
        if need == "deterministic" and not is_deterministic:
            return "It is defined for deterministic policies only."
        return None

    def scope(self, *policies: str) -> Scope:
        """The rows on which these can be compared: those that none of them learned from."""
        specs = {name: self.config.policies.get(name) for name in (*policies, self.config.baseline)}
        return frozenset(Judged(n) for n, p in specs.items() if p and (p.learn or p.trained_until))

    def costs(self, outcome: str, actions: Iterable[str] | None = None) -> Floats:
        cost = self.config.metrics[outcome].deductions if outcome in self.config.metrics else {}
        return np.array([cost.get(label, 0.0) for label in actions or self.actions])

    def net(self, chunk: Chunk, outcome: str) -> Floats:
        costs = self.costs(outcome)
        gross = chunk.outcomes[outcome]
        return gross - costs[chunk.action] if costs.any() else gross

    def judged(
        self, chunk: Chunk, design_split: Callable[[], Bools] | None = None
    ) -> dict[str, Bools]:
        """By policy, the rows that it did not learn from."""
        judged = {}
        for name, policy in self.config.policies.items():
            if policy.learn:
                judged[name] = ~design_split() if design_split else np.ones(len(chunk), bool)
            if (cut := policy.trained_until) and chunk.time is not None:
                cut = cut.replace(tzinfo=None) - (cut.utcoffset() or cut - cut)
                later = chunk.time > np.datetime64(cut)
                if chunk.unit is not None:  # a unit is judged whole or not at all
                    later = (np.bincount(chunk.unit, ~later) == 0)[chunk.unit]
                judged[name] = later & judged.get(name, True)
        return judged
