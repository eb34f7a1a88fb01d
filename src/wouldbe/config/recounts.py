"""The other ways in which a deciding metric can be counted. A verdict is held to each."""

from typing import Any, NamedTuple

from wouldbe.config.schema import Config, Metric


class Recount(Metric):
    """A metric that validation adds."""

    of: str
    how: str  # a key of RECOUNTINGS


class Recounting(NamedTuple):
    label: str  # follows the metric's name
    code: str  # of the reason, if the two counts give different verdicts
    doubt: str  # that reason; `own` is the gain as logged, and `other` the recount's


_DIFFER = "which give different verdicts"
_TOTAL_OR_MEAN = (
    f"{_DIFFER}, and the log cannot say which you mean. Give the metric `total: true` if it adds "
    "up, as revenue does, or `per: 1` if its mean counts, as a rating's does."
)
RECOUNTINGS = {
    "mean": Recounting(
        "per {unit}",
        "total_or_mean",
        "changes by {own} in totals and by {other} per {unit}, " + _TOTAL_OR_MEAN,
    ),
    "total": Recounting(
        "in totals",
        "total_or_mean",
        "changes by {other} in totals and by {own} per {unit}, " + _TOTAL_OR_MEAN,
    ),
    "late": Recounting(
        "in the last half",
        "gain_faded",
        "has a gain that wears off: it is {own} over the whole log, and {other} in its last half. "
        "Judge it on recent days, with `window`.",
    ),
    "once": Recounting(
        "counted once",
        "repeated_outcome",
        "looks like one outcome on several rows. It changes by {own} as logged, and by {other} "
        "with it counted once, " + _DIFFER + ".",
    ),
    "rises": Recounting(
        "by its rises",
        "repeated_outcome",
        "looks like a running total. It changes by {own} as logged, and by {other} with only its "
        "rises counted, " + _DIFFER + ".",
    ),
    "tracked": Recounting(
        "where tracked",
        "silent_arm",
        "may be untracked for one arm in one group. It changes by {own} as logged, and by {other} "
        "without that group, " + _DIFFER + ".",
    ),
    "events": Recounting(
        "among events",
        "mean_of_events",
        "is a mean of events, and 0 for a {unit} with none. It changes by {own} with those zeros "
        "and by {other} without, " + _DIFFER + ". Give the metric `per: {column} <> 0` to leave "
        "them out, or `per: 1` to keep them.",
    ),
}


def recount_of(config: Config, name: str, how: str, **changes: Any) -> Recount:
    changes |= {"guardrail": None, "total": False, "of": name, "how": how}
    return Recount(**vars(config.metrics[name]) | changes)


def recounts_in(config: Config) -> dict[str, Recount]:
    return {name: each for name, each in config.metrics.items() if isinstance(each, Recount)}
