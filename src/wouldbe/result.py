"""The one result that the terminal, the report and MLflow all render."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, get_args

from pydantic import BaseModel, BeforeValidator, Field, PrivateAttr

from wouldbe.util.private import conceal, reveal

if TYPE_CHECKING:
    import pandas as pd


def _plain(value: Any) -> Any:
    """NumPy scalars become Python's, and what is not finite becomes null."""
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


Number = Annotated[float | None, BeforeValidator(_plain)]
Cell = Annotated[bool | int | float | str | None, BeforeValidator(_plain)]
Verdict = Literal["launch", "pilot", "revise", "reject"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)  # from the best to the worst
Frame = Literal["policies", "segments", "comparisons", "checks"]
_QUANTITIES = ("value", "gain", "relative_gain")
_SUFFIXES = {"estimate": "", "se": "_se", "low": "_low", "high": "_high"}


class Estimate(BaseModel):
    """`se` is the plain sandwich standard error. `reason` explains any null."""

    estimate: Number = None
    se: Number = None
    low: Number = None
    high: Number = None
    reason: str | None = None


class Check(BaseModel):
    name: str
    status: Literal["pass", "warn", "fail", "skipped"]
    message: str
    blocks_launch: bool = False  # a warning that caps verdicts at `pilot`
    accepted: str | None = None  # the config's reason why it does not block
    policy: str | None = None  # the one policy it concerns, if not all


class Reason(BaseModel):
    code: str
    message: str


class Chart(BaseModel):
    """How to draw a table: columns `y` against column `x`."""

    kind: Literal["lines", "bars", "points", "band"]  # a band's `y` is its middle, then its ends
    x: str
    y: list[str]
    log_x: bool = False
    log_y: bool = False
    second_x: str | None = None  # the same is drawn against this column too
    marked: int | None = None  # the row to point out


class TableData(NamedTuple):
    """A table's numbers. The report gives it a title, and a note that may quote the details."""

    rows: Sequence[dict[str, Any]]
    details: Mapping[str, Any] = {}

    @classmethod
    def of_columns(cls, columns: Mapping[str, Iterable[Any]], **details: Any) -> "TableData":
        rows = zip(*columns.values(), strict=True)
        return cls([dict(zip(columns, row, strict=True)) for row in rows], details)


class Table(BaseModel):
    title: str
    note: str  # what it shows and how to read it
    section: Literal[
        "decision", "data", "propensities", "estimators", "support", "sensitivity", "history"
    ]
    rows: list[dict[str, Cell]]
    chart: Chart | None = None


class Diagnostics(BaseModel):
    """Of the importance weights: one for each decision, episode or slate."""

    ess: Number
    ess_fraction: Number
    mean_weight: Number
    max_weight: Number
    top_weight_share: Number
    zero_weight_share: Number
    unsupported_mass: Number
    risk: Literal["low", "moderate", "elevated", "high"]
    share_above_10: Number = None
    matched_share: Number = None  # null for a stochastic policy
    effective_events: Number = None  # null unless the primary metric is mostly one value
    confounding_to_overturn: Number = None  # an odds ratio; with estimated propensities
    bandwidth: Number = None  # of the kernel, for a continuous action
    top_weight_at: str | None = None


class SegmentResult(BaseModel):
    column: str
    value: str
    rows: int
    ess: Number
    unsupported_mass: Number
    gain: Estimate
    harmed: bool  # shown worse, allowing for the number of segments and candidates


class MetricResult(BaseModel):
    estimator: str
    value: Estimate
    gain: Estimate
    relative_gain: Estimate  # a fraction of the baseline's size
    estimates: dict[str, Estimate]
    thresholds: dict[str, Number] = {}  # of the tuned estimators
    guardrail: Literal["held", "broken", "unclear"] | None = None
    fallback_value: Estimate | None = None  # deferring to the logger where support is missing
    fallback_gain: Estimate | None = None
    true_value: Number = None  # simulated logs only
    true_gain: Number = None
    verdict_gain: Estimate | None = None  # `gain`, with the stricter range that the verdict used


class PilotPlan(BaseModel):
    """Give the candidate `share` of traffic and the baseline the rest, for `decisions` in all."""

    share: float
    decisions: int
    days: Number
    detectable_gain: float
    power: float
    clusters: int | None = None  # the decisions must come from this many, if their number matters


class Exploration(BaseModel):
    """What would come of spending the logger's present exploration on the open candidates."""

    share: float  # of decisions, on which the logger leaves its favourite action
    shares: dict[str, float]  # of all decisions, by the policy to follow there instead
    decisions: int  # that would settle them
    decisions_as_now: int  # that the present logger would need
    gain: Number  # in the primary metric, per decision, over the present logger
    message: str


class Trial(BaseModel):
    """One trial for all open candidates. Each is settled with chance `power`."""

    shares: dict[str, float]  # by policy, the baseline included
    decisions: int
    days: Number  # whole weeks, and then the rewards' window
    cost: Number  # what it is expected to lose of the primary metric, in all; negative if it earns
    worst_cost: Number  # the same, with each gain at the bad end of its interval
    clusters: int | None = None
    detectable_gains: dict[str, float]  # by candidate
    power: float
    message: str
    config: str  # YAML, which reads the trial's log
    exploration: Exploration | None = None


class Extent(BaseModel):
    """The data that a run saw, by which a rerun is told from a new look."""

    rows: int
    start: str | None = None
    end: str | None = None
    logged: Number = None  # the primary metric's mean, which moves if rewards arrive late
    metric: str | None = None  # a digest of that metric's settings


class Stint(BaseModel):
    """One version's own evidence at one look, which a later version may build on."""

    line: str  # a digest of the settings that its versions must share
    trained_until: datetime | None
    rows: int
    is_thin: bool  # too few effective rows for its standard error to be trusted later
    sums: dict[str, list[list[float]]]  # by metric: what its gain's interval is made from


class Version(BaseModel):
    """One version of a retrained candidate, judged on the rows from its training to `end`."""

    setup: str | None
    trained_until: datetime | None
    end: str | None
    rows: int
    gain: Number  # in the primary metric
    sums: dict[str, list[list[float]]] = Field({}, exclude=True)  # stored in that look's `stint`


class Look(BaseModel):
    """One judgement of a candidate on new data, with all that later ones must know of it."""

    number: int
    share: float  # of the candidate's error, that this look spent
    spent: float  # the same, with all its looks before
    tail: float | None = None  # each bound of the verdict may miss with this chance
    questions: list[str]  # digests of its name and of its definition
    extent: Extent
    setup: str | None = None  # a digest of the settings that score a row
    rows: int  # those it was judged on
    se: Number = None  # of its gain
    information: float  # the rows that its looks have brought, less their overlap
    growth: float = 1  # the same, as a multiple of its first look's
    model: str | None = None  # the MLflow model that was judged
    trained_until: datetime | None = None  # as declared, or else when that model was registered
    stint: Stint | None = None
    versions: list[Version] = []  # oldest first, if it was retrained and earlier versions count


class Forecast(BaseModel):
    """When nightly runs would give a verdict, at the present gain and traffic."""

    day: date | None  # null: not within a year
    message: str


class Leaf(BaseModel):
    """One leaf of a learned tree, on the held-out rows."""

    conditions: list[str]  # from the root down
    action: str
    share: float  # of decisions
    gain: Estimate  # in the primary metric, for each decision in the leaf


class LearnedSummary(BaseModel):
    """A policy that was learned from the log, as it was judged."""

    learner: str = "greedy"  # or tree, flexible or score; for `auto`, the one that it chose
    rows: int  # those it learned from
    sql: str | None = None  # works as a `sql` policy; null for a model
    leaves: list[Leaf] = []
    changed_share: Number = None  # of decisions, on which the run before would choose otherwise


class Live(BaseModel):
    """A candidate that already serves most decisions, and its gain since it began to."""

    share: float  # of decisions that it serves, at most
    since: str | None  # ISO 8601, UTC; null if it did throughout the log
    gain: Number  # in the primary metric, over the hold-out
    se: Number
    differs: Number = None  # given if the gain is over the logger: the share where the two differ


class PolicyResult(BaseModel):
    verdict: Verdict
    reasons: list[Reason]
    next_step: str
    definition: str
    rows: int  # those it was judged on
    diagnostics: Diagnostics
    metrics: dict[str, MetricResult]
    spend: Number = None  # per decision, by the primary metric's `cost`
    differs: Number = None  # the share of decisions on which it and the baseline differ
    live: Live | None = None
    pilot_plan: PilotPlan | None = None
    look: Look | None = None  # null for the baseline, and where support is missing
    forecast: Forecast | None = None
    learned: LearnedSummary | None = None
    segments: list[SegmentResult] = []  # of the primary metric
    tables: dict[str, Table] = {}

    @property
    def is_baseline(self) -> bool:
        return any(reason.code == "is_baseline" for reason in self.reasons)

    @property
    def risks_error(self) -> bool:
        """False for one that could be neither launched nor rejected."""
        unjudged = {"is_baseline", "ineligible", "unsupported", "baseline_unsupported"}
        return not any(reason.code in unjudged for reason in self.reasons)

    def flat(self, metric: str) -> dict[str, Any]:
        own = self.metrics[metric]
        row = self.diagnostics.model_dump() | {
            "verdict": self.verdict,
            "is_baseline": self.is_baseline,
            "estimator": own.estimator,
            "guardrail": own.guardrail,
            "reasons": ", ".join(reason.code for reason in self.reasons),
        }
        for quantity, estimate in zip(
            _QUANTITIES, (own.value, own.gain, own.relative_gain), strict=True
        ):
            row |= {quantity + _SUFFIXES[part]: n for part, n in estimate if part in _SUFFIXES}
        return row


class MetricSummary(BaseModel):
    goal: Literal["max", "min"]
    definition: str
    guardrail: Number = None
    logged: Estimate  # what the logger earned
    baseline: Estimate
    per: str | None = None  # the denominator's column, if the metric is a ratio


class DataSummary(BaseModel):
    kind: Literal["bandit", "episodes", "slates", "continuous"]
    units: int  # decisions, episodes or slates
    clusters: int | None = None
    start: str | None = None  # ISO 8601, UTC
    end: str | None = None
    features: list[str]
    action_counts: dict[str, int]
    propensities: Literal["logged", "estimated"]
    whole_distribution: bool  # whether every action's logging probability is known


class Assumption(BaseModel):
    name: str
    status: Literal["checked", "partly checked", "in doubt", "assumed"]
    message: str


class Recommendation(BaseModel):
    policy: str | None  # null: keep the baseline
    message: str  # the advice, what it is worth, and the remarks
    gain: Estimate | None = None  # allowing for having been picked, with the verdict's range
    monthly_gain: Number = None  # that gain in all, over 30 days of the log's traffic
    advice: str | None = None
    remarks: list[str] = []


class Comparison(BaseModel):
    """`policy` minus `against`, in the primary metric."""

    policy: str
    against: str
    difference: Estimate


class InMemory:
    """What `evaluate` hands back beside the figures. It is never stored, pickled or compared."""

    scores: "Callable[[str, str], pd.DataFrame] | None" = None  # by policy and metric
    policies: Mapping[str, Any] = {}  # the learned ones

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InMemory)

    def __reduce__(self) -> tuple[type["InMemory"], tuple[()]]:
        return InMemory, ()


class Result(BaseModel):
    """A refused run has its checks and no policies."""

    name: str
    rows: int | None = None
    snapshot: str | None = None
    run_id: str | None = None
    report: str | None = None
    baseline: str | None = None
    baseline_is_logger: bool = False
    confidence: float | None = None
    min_gain: float | None = None
    look: int = 1  # the highest of the candidates' own
    checks: list[Check]
    data: DataSummary | None = None
    metrics: dict[str, MetricSummary] = {}  # the first is primary
    policies: dict[str, PolicyResult] = {}
    recommendation: Recommendation | None = None
    trial: Trial | None = None
    comparisons: list[Comparison] = []
    assumptions: list[Assumption] = []
    estimator_notes: dict[str, str] = {}
    tables: dict[str, Table] = {}

    _marked: str | None = PrivateAttr(None)  # as JSON, before the log's cells were revealed
    _in_memory: InMemory = PrivateAttr(default_factory=InMemory)

    @property
    def in_memory(self) -> InMemory:
        return self._in_memory

    def revealed(self) -> "Result":
        """For the log's owner: messages quote its cells."""
        marked = self._words()
        result = self._with_words(reveal(marked))
        result._marked = marked if conceal(marked) != marked else None
        return result

    def concealed(self) -> "Result":
        """Fit to store or send: rows are named by file and number alone."""
        return self._with_words(conceal(self._marked or self._words()))

    def _words(self) -> str:
        """As JSON, less the segments, which quote no cell and can be most of it."""
        return self.model_dump_json(exclude={"policies": {"__all__": {"segments"}}})

    def _with_words(self, words: str) -> "Result":
        result = Result.model_validate_json(words)
        for name, policy in result.policies.items():
            policy.segments = self.policies[name].segments if name in self.policies else []
        return result

    def to_dict(self) -> dict[str, Any]:
        flow_only = {key for key in ("snapshot", "run_id", "report") if not getattr(self, key)}
        return self.model_dump(mode="json", exclude=flow_only)

    def stated_gain(self, policy: str, metric: str | None = None) -> Estimate:
        """The gain as every readout gives it: the recommendation's, or else the verdict's."""
        primary, advice = next(iter(self.metrics)), self.recommendation
        if advice and advice.gain and (policy, metric or primary) == (advice.policy, primary):
            return advice.gain
        found = self.policies[policy].metrics[metric or primary]
        return found.verdict_gain or found.gain

    def scores(self, policy: str, metric: str | None = None) -> "pd.DataFrame":
        """Each unit's weight, and the scores whose means are the policy's value and gain."""
        metric = metric or next(iter(self.metrics), "")
        for name, known in ((policy, self.policies), (metric, self.metrics)):
            if name not in known:
                raise KeyError(f"The result has no {name!r}. Choose from {list(known)}.")
        if self._in_memory.scores is None:
            raise ValueError("A stored or copied result has no scores. Call `evaluate` again.")
        return self._in_memory.scores(policy, metric)

    def policy(self, name: str) -> Any:
        """A learned policy as it was judged. Its `predict` takes a frame of the log's columns."""
        learned = [each for each, policy in self.policies.items() if policy.learned]
        if name not in learned:
            raise KeyError(f"The result has no learned policy {name!r}. It has {learned}.")
        if name not in self._in_memory.policies:
            raise ValueError(
                "A stored or copied result holds no policy. Use its `learned.sql`, load the run's "
                "MLflow model, or call `evaluate` again."
            )
        return self._in_memory.policies[name]

    def to_pandas(self, table: Frame = "policies") -> "pd.DataFrame":
        """By default, one row for each policy and metric. What could not be computed is NaN."""
        import pandas as pd

        if table == "checks":
            return pd.DataFrame(map(dict, self.checks), columns=list(Check.model_fields))
        if table == "comparisons":
            return _frame(Comparison, map(dict, self.comparisons))
        if table == "segments":
            found = ((n, each) for n, policy in self.policies.items() for each in policy.segments)
            return _frame(SegmentResult, (dict(each, policy=n) for n, each in found), "policy")
        if table != "policies":
            raise ValueError(f"There is no table {table!r}. Choose from {get_args(Frame)}.")
        rows = [
            {"policy": name, "metric": metric, **policy.flat(metric)}
            for name, policy in self.policies.items()
            for metric in policy.metrics
        ]
        diagnostics = [n for n in Diagnostics.model_fields if n not in ("risk", "top_weight_at")]
        numbers = [
            *(q + suffix for q in _QUANTITIES for suffix in _SUFFIXES.values()),
            *diagnostics,
        ]
        labels = "policy", "metric", "verdict", "is_baseline", "estimator"
        frame = pd.DataFrame(rows, columns=[*labels, *numbers, "risk", "guardrail", "reasons"])
        return frame.astype(dict.fromkeys(numbers, float))

    def to_html(self) -> str:
        """The whole report, as one page that needs no network."""
        from wouldbe.report.page import render_page

        return render_page(self.concealed())

    def _repr_html_(self) -> str:
        from wouldbe.report.page import render_summary

        return render_summary(self.concealed())


def _frame(model: type[BaseModel], rows: Iterable[dict[str, Any]], *first: str) -> "pd.DataFrame":
    """Each estimate becomes four columns."""
    import pandas as pd

    frame = pd.DataFrame(rows, columns=[*first, *model.model_fields])
    for name, field in model.model_fields.items():
        if field.annotation is Estimate:
            estimates = frame.pop(name)
            for part, suffix in _SUFFIXES.items():
                frame[name + suffix] = pd.array([getattr(e, part) for e in estimates], float)
    return frame
