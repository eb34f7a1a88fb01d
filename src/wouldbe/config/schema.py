"""The question a config asks: which columns, metrics and policies."""

import re
from datetime import date, datetime, time
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from wouldbe.config.base import Section, Text
from wouldbe.config.catalogue import CatalogueSettings
from wouldbe.config.in_memory import Objects
from wouldbe.config.operations import OperationSettings
from wouldbe.config.shapes import SHAPES, Shape
from wouldbe.config.sources import Source, SourceSettings

LOGGER = "logging"
POLICY_FORMS = (
    *("uniform", "logging", "always", "sql", "column"),
    *("probs", "prob", "python", "learn", "score", "mlflow"),
)
MAX_DEPTH = 6
Share = Annotated[float, Field(ge=0, le=1)]


class Columns(Section):
    """Each is a column's name or, where no column has that name, a SQL expression."""

    action: Text = ""
    """What the logger did."""
    arm: Text | None = None
    """In a trial whose arms are policies: the name of the one that served the row."""
    propensity: Text | None = None
    """The probability with which it did so."""
    logging_probs: Text | None = None
    """The whole logging distribution, a column per action, such as "p_{action}"."""
    features: list[Text] = []
    """Known before the decision; numeric or text, gaps allowed."""
    predictions: Text | None = None
    """Your own out-of-fold predictions of the primary metric, such as "q_{action}"."""
    truth: Text | None = None
    """For simulated logs: the primary metric's true means, such as "true_{action}"."""
    id: Text | None = None
    """Names a decision. Exact repeats are dropped and counted."""
    time: Text | None = None
    episode: Text | None = None
    step: Text | None = None
    truncated: Text | None = None
    """True for an episode that the end of the log cut off."""
    cluster: Text | None = None
    """Rows that share it are not independent: a user, an account."""
    weight: Text | None = None
    """For sampled logs: how many decisions the row stands for."""
    eligible: Text | None = None
    """Actions allowed on the row, such as "can_{action}"."""
    slate: Text | None = None
    position: Text | None = None
    marginal_propensity: Text | None = None
    """The probability of that item at that position, whatever stands above it."""
    density: Text | None = None
    """In place of `propensity`, for a continuous action."""


class Metric(Section):
    column: Text
    per: Text | None = None
    """A denominator, for a ratio such as revenue per order."""
    total: bool = False
    """It adds up over a unit's rows. In a trial that assigns users, each user's total then counts,
    and not the mean of decisions."""
    goal: Literal["max", "min"] = "max"
    bounds: tuple[float, float] | None = None
    """The least and the most that one row can hold."""
    guardrail: NonNegativeFloat | None = None
    """The metric may worsen by no more than this."""
    cost: dict[Text, float] = {}
    """What each action costs, in the metric's units: subtracted, or added if the goal is min."""

    @property
    def sign(self) -> int:
        return 1 if self.goal == "max" else -1

    @property
    def deductions(self) -> dict[str, float]:
        """What to subtract for each action, so that a cost makes the metric worse."""
        return {action: self.sign * cost for action, cost in self.cost.items()}


class Policy(Section):
    """One form; `epsilon` mixes it with the uniform policy."""

    uniform: Literal[True] | None = None
    logging: Literal[True] | None = None
    always: Text | None = None
    sql: Text | None = None
    column: Text | None = None
    probs: Text | None = None
    prob: Text | None = None
    python: str | None = None
    learn: Literal["tree", "auto", "greedy"] | None = None
    depth: int | None = Field(default=None, ge=1, le=MAX_DEPTH)
    """For `learn: tree`: the most questions on the way to a leaf. By default the data choose."""
    score: Text | None = None
    """Ranks the rows, highest first. The cut-off is learned."""
    treat: Text | None = None
    """For `score`: the action above the cut-off."""
    otherwise: Text | None = None
    """What to do where its choice is not allowed, or is one that the logger never made: an action,
    or `logging` for the logger's choice. For `score`, also the action below the cut-off."""
    mlflow: str | None = None
    epsilon: Share = 0.0
    file: Source | None = None
    """A file of the policy's own, joined by id, that holds its `column`, `probs` or `prob`."""
    marginal_prob: Text | None = None
    """For slates: its probability of the logged item at that position."""
    trained_until: datetime | None = None
    """It learned from rows up to this time, so it is judged on later ones alone. A date covers its
    whole day."""
    held_out: bool = False
    """True if it was fixed without these rows' outcomes."""

    @property
    def form(self) -> str:
        return next(form for form in POLICY_FORMS if getattr(self, form) is not None)

    @property
    def learner(self) -> str | None:
        """What fits it on a training split of the log, if anything does."""
        return "score" if self.score else self.learn

    @property
    def falls_back(self) -> bool:
        """Whether `otherwise` mends its choices. A learned policy has that in its own rule."""
        return self.otherwise is not None and not self.learner

    @field_validator("trained_until", mode="before")
    @classmethod
    def _to_the_end_of_the_day(cls, value: object) -> object:
        if isinstance(value, str | date) and re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)):
            return f"{value}T{time.max}"
        return value

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        given = [form for form in POLICY_FORMS if getattr(self, form) is not None]
        if len(given) != 1:
            found = " and ".join(given) or "none"
            raise ValueError(f"give exactly one of {', '.join(POLICY_FORMS)}; found {found}")
        return self


class Decision(Section):
    confidence: float = Field(default=0.95, ge=0.5, lt=1)
    min_gain: float = 0.0
    """The improvement in the primary metric that a launch must show, whatever its goal."""
    by: date | None = None
    """The day on which the question will be settled. Earlier nights save their error for it."""
    detectable_gain: PositiveFloat | None = None
    """The gain worth detecting, beyond `min_gain`. Trials are sized for it."""
    max_share: float = Field(default=0.5, gt=0, lt=1)
    """The most traffic that a trial may give to its candidates, in all."""

    @property
    def tail(self) -> float:
        """The chance that one end of an interval may miss."""
        return (1 - self.confidence) / 2


class ModelSettings(Section):
    """Your own scikit-learn estimators: "file.py:name", "module:name" or the object itself."""

    reward: Any = None
    propensity: Any = None
    folds: int = Field(default=3, ge=2, le=20)


class Config(SourceSettings, OperationSettings, CatalogueSettings):
    actions: list[Text] | None = None
    """By default, those in the log."""
    propensities: Literal["logged", "estimated"] = "logged"
    arms: dict[Text, Annotated[float, Field(gt=0, lt=1)]] | Literal["equal"] | None = None
    """A trial's planned shares, in place of propensities: of actions or, with `columns.arm`, of
    policies."""
    propensity_of: Text | None = None
    """With two actions: the one whose chance `columns.propensity` holds, whichever was drawn."""
    columns: Columns
    gamma: float = Field(1.0, gt=0, le=1)
    markov: bool = False
    """True if the features are an episode's whole state."""
    independent: bool = False
    """True if rows are independent: no cluster is sought, and days do not count as clusters."""
    metrics: dict[Text, Metric] = Field(min_length=1)
    """The first is primary."""
    policies: dict[Text, Policy] = Field(min_length=1)
    baseline: Text = LOGGER
    estimators: Literal["all"] | list[str] = "all"
    clip: PositiveFloat = 12.0
    thresholds: dict[str, float] = {}
    """By estimator; otherwise tuned."""
    segments: list[Text] = []
    capacity: dict[Text, Share] = {}
    """The largest share of decisions that an action may take."""
    budget: NonNegativeFloat | None = None
    """The most that a policy may spend per decision, by the primary metric's `cost`."""
    accept: dict[str, Annotated[str, Field(pattern=r"\S")]] = {}
    """Blocking checks that are not to block, each with your reason, which the report shows."""
    decision: Decision = Decision()
    models: ModelSettings = ModelSettings()
    seed: int = Field(0, ge=0, lt=2**32)
    folder: SkipJsonSchema[Path] = Field(default_factory=Path.cwd, exclude=True)
    """Where relative paths start. The loader sets it."""
    _objects: Objects | None = None

    @property
    def objects(self) -> Objects:
        """The functions, models and arrays that its policies' texts stand for."""
        return self._objects or Objects()

    def holding(self, objects: Objects | None) -> Self:
        config = self.model_copy()
        config._objects = objects
        return config

    @property
    def shape(self) -> Shape:
        return next(s for s in SHAPES if s.marked_by is None or getattr(self.columns, s.marked_by))

    @property
    def shares(self) -> dict[str, float]:
        """Of a trial's arms. Opening the log turns `equal` into these."""
        return self.arms if isinstance(self.arms, dict) else {}

    @property
    def primary(self) -> str:
        return next(iter(self.metrics))

    @property
    def outcomes(self) -> dict[str, str]:
        """Every column to be estimated, by name: each metric and each ratio's denominator."""
        columns = {name: metric.column for name, metric in self.metrics.items()}
        return columns | {denominator(name): m.per for name, m in self.metrics.items() if m.per}

    @property
    def modelled_outcomes(self) -> list[str]:
        """The outcomes for which the log holds no predictions of the user's own."""
        return [
            name
            for name in self.outcomes
            if not (name == self.primary and self.columns.predictions)
        ]

    @property
    def deciding_metrics(self) -> list[str]:
        return [n for n, m in self.metrics.items() if n == self.primary or m.guardrail is not None]

    @property
    def has_limits(self) -> bool:
        """Whether a budget, a capacity or a guardrail restricts what a policy may do."""
        return self.budget is not None or bool(self.capacity or self.deciding_metrics[1:])

    def adds_up(self, metric: str) -> bool:
        """A ratio has no total, and a guardrail is for one decision unless it says otherwise."""
        spec = self.metrics[metric]
        return not spec.per and (metric == self.primary or spec.total)

    def turning_gain(self, metric: str) -> float:
        """The gain in a deciding metric at which the verdict turns."""
        spec = self.metrics[metric]
        needed = self.decision.min_gain if metric == self.primary else -(spec.guardrail or 0)
        return spec.sign * needed

    @property
    def has_tables(self) -> bool:
        """Whether some columns make up a table of rows by actions."""
        columns = self.columns
        tables = columns.logging_probs, columns.eligible, columns.predictions, columns.truth
        return any(tables) or any(policy.probs for policy in self.policies.values())

    @property
    def fallback_labels(self) -> dict[tuple[str | int, ...], str]:
        """The actions that `treat` and `otherwise` name, by their place in the config."""
        return {
            ("policies", name, key): label
            for name, policy in self.policies.items()
            for key, label in (("treat", policy.treat), ("otherwise", policy.otherwise))
            if label is not None and (key, label) != ("otherwise", LOGGER)
        }

    @property
    def scored_policies(self) -> list[str]:
        return list(dict.fromkeys([LOGGER, *self.policies]))

    @property
    def candidates(self) -> list[str]:
        """The policies that differ from the logging policy."""
        return [name for name in self.policies if not self.is_logger(name)]

    def form(self, policy: str) -> str:
        return self.policies[policy].form if policy in self.policies else "logging"

    def is_logger(self, policy: str) -> bool:
        spec = self.policies.get(policy)
        return spec is None or bool(spec.logging and not spec.epsilon)


def denominator(metric: str) -> str:
    return f"{metric} (denominator)"
