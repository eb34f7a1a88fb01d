"""The other ways in which a deciding metric can be counted. A verdict is held to each."""

from typing import Any, NamedTuple

from wouldbe.config.schema import Config, Metric, denominator


class Recount(Metric):
    """A metric that validation adds."""

    of: str
    how: str  # a key of RECOUNTINGS


class Recounting(NamedTuple):
    label: str  # follows the metric's name
    code: str  # of the reason, if the two counts give different verdicts
    doubt: str  # that reason; `own` is the gain as logged, and `other` the recount's


FADED = "gain_faded"
_DIFFER = "which give different verdicts"
_TOTAL_OR_MEAN = (
    f"{_DIFFER}, and the log cannot say which you mean. Give the metric `total: true` if it adds "
    "up, as revenue does, or `per: 1` if its mean counts, as a rating's does."
)
_FADES = (
    "changes by {own} over the whole log, and by {other} in its last PART. Judge it on recent "
    "days, with `window`."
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
    "half": Recounting("in the last half", FADED, _FADES.replace("PART", "half")),
    "quarter": Recounting("in the last quarter", FADED, _FADES.replace("PART", "quarter")),
    "later": Recounting(
        "on later {unit}s",
        FADED,
        "changes by {own}, but by {other} on the later half of each cluster's {unit}s, which "
        "sampling noise does not explain. Let the test run on, and judge its last days.",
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
        "seems to hold a placeholder for a {unit} with no outcome. It changes by {own} with those "
        "and by {other} without, " + _DIFFER + ". To leave them out, make them 0 and give the "
        "metric `per: {column} <> 0`. To keep them, give it `per: 1`.",
    ),
}


def recount_of(config: Config, name: str, how: str, **changes: Any) -> Recount:
    changes |= {"guardrail": None, "total": False, "of": name, "how": how}
    return Recount(**vars(config.metrics[name]) | changes)


def recounts_in(config: Config) -> dict[str, Recount]:
    return {name: each for name, each in config.metrics.items() if isinstance(each, Recount)}


def stated_outcomes(config: Config) -> set[str]:
    return {each for name in stated_metrics(config) for each in (name, denominator(name))}


def stated_metrics(config: Config) -> list[str]:
    """Those that a result holds. The recounts of late rows serve only a test."""
    late = {n for n, each in recounts_in(config).items() if RECOUNTINGS[each.how].code == FADED}
    return [name for name in config.metrics if name not in late]
