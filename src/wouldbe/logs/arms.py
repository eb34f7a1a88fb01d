"""The ways to read a randomised trial, each as the config of an ordinary one-step log.

Read by arm, the arm is the action, which is right whatever the arms served. Read by action, the
arms are one logging policy, their mixture, and a row informs every arm that would have acted alike.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

from wouldbe.config import LOGGER, Config, Policy
from wouldbe.config.recounts import RECOUNTINGS, Recount, recount_of
from wouldbe.config.rules import PROPENSITIES
from wouldbe.config.schema import Metric, denominator
from wouldbe.errors import DataError
from wouldbe.logs.actions import check_named_actions, find_actions, tally
from wouldbe.logs.database import literal
from wouldbe.logs.expressions import log_columns_read
from wouldbe.logs.labels import Labels, Vocabulary
from wouldbe.logs.mapping import Mapping
from wouldbe.logs.relation import Relation
from wouldbe.logs.selection import Period
from wouldbe.util.private import private
from wouldbe.util.wording import listing

FROM_ARMS = "the arms' shares"  # stands in the config where a column of propensities would
LOGGERS_ARM = "logging arm"  # in a result, `logging` is the trial as a whole
SEVERAL_ROWS = "episode", "step", "truncated", "slate", "position"


class LatePart(NamedTuple):
    """Some late rows, on which metrics are counted again."""

    how: str  # a key of RECOUNTINGS
    metrics: Collection[str]
    rows: str  # SQL, over the columns of totals.sql
    share: float  # of all rows


class Totals(NamedTuple):
    """Makes one row of each unit or cluster: its first, with the sums of its outcomes."""

    by: str  # `unit` or `cluster`
    most_rows: int
    usual_rows: float = 1  # a total is divided by it
    of_clusters: Collection[str] = ()  # the metrics that become a cluster's total, and not its mean
    row: str = "decision"  # the noun for what is summed
    both_ways: Collection[str] = ()  # the metrics that are also counted in the other of those ways
    parts: Collection[LatePart] = ()
    are_periods: bool = False


def read_by_arm(config: Config, log: Relation) -> Config:
    """Moves `log` to a view that holds each metric net of the costs of what the arms served."""
    columns, shares = config.columns, _shares(config, log)
    mapped: dict[str, Any] = dict.fromkeys(PROPENSITIES) | {"logging_probs": FROM_ARMS}
    settings: dict[str, Any] = {"arms": shares, "actions": list(shares)}
    if columns.arm:
        log.bind(columns.arm, "columns.arm")  # an error should name this key, not the action's
        mapped |= {"action": columns.arm} | dict.fromkeys(["eligible", "predictions", "truth"])
        policies = {
            name: policy if config.is_logger(name) and name not in shares else Policy(always=name)
            for name, policy in config.policies.items()
            if name != LOGGER
        }
        if config.baseline == LOGGER and LOGGER in shares:
            policies[LOGGERS_ARM], settings["baseline"] = Policy(always=LOGGER), LOGGERS_ARM
        settings |= {"policies": policies, "metrics": _net_metrics(config, log), "capacity": {}}
        settings |= {"catalogue": None, "logging_file": None, "markov": False, "thresholds": {}}
        settings |= {} if config.shape.is_one_choice else {"estimators": "all"}
    return _with(config, mapped | {"arm": None}, settings)


def read_by_action(config: Config, shares: dict[str, float]) -> Config:
    """A policy that served as an arm was fixed before the outcomes of these rows."""
    served = {"held_out": True, "trained_until": None}
    policies = {
        name: policy.model_copy(update=served) if name in shares else policy
        for name, policy in config.policies.items()
    }
    has_tables = not any(policies[arm].prob for arm in shares)
    mapped = dict.fromkeys(PROPENSITIES) | {
        "logging_probs" if has_tables else "propensity": FROM_ARMS
    }
    return _with(config, mapped, {"arms": dict(shares), "policies": policies, "logging_file": None})


def summed(config: Config, log: Relation, mapped: Mapping, totals: Totals) -> Config:
    """Moves `log` to a view of the totals. `mapped` is the mapping of its present one."""
    by_cluster, unit_rows = totals.by == "cluster", f"rows in the {totals.by}"
    sums, metrics, recounts = {unit_rows: "1"}, {}, _recounts(config, totals)
    discount = "1" if config.gamma == 1 else f"pow({literal(config.gamma)}, step - first_step)"
    for name, metric in (config.metrics | recounts).items():
        source, how = (recounts[name].of, recounts[name].how) if name in recounts else (name, None)
        is_total = source in totals.of_clusters if by_cluster else not metric.per
        is_total ^= how in ("mean", "total")
        scale, counts, fewest = totals.usual_rows if is_total else 1, "1", 1
        if part := next((each for each in totals.parts if each.how == how), None):
            scale, counts, fewest = scale * part.share, f"({part.rows})::int", 0
        column, weight = f"{name} in the {totals.by}", f"{counts} / {literal(scale)}"
        sums[column] = f"{mapped.outcomes[source]} * {discount} * {weight}"
        per = None if is_total else unit_rows
        if metric.per or (per and part):
            per = f"{denominator(name)} in the {totals.by}"
            sums[per] = f"{mapped.outcomes.get(denominator(source), 1)} * {discount} * {weight}"
        costs = [metric.deductions.get(action, 0.0) for action in mapped.actions]
        if metric.cost:  # one decision's cost stays in the metric's settings, for the budget
            sums[column] += f" - {literal(costs)}[action + 1] * ({weight} - 1 / size)"
        bounds = _net_bounds(metric)
        if bounds:
            ends = [end * rows / scale for end in bounds for rows in (fewest, totals.most_rows)]
            bounds = min(ends) + min(costs), max(ends) + max(costs)
        metrics[name] = _changed(metric, column=column, per=per, bounds=bounds)
    order = [column for column in ("step", "time") if column in mapped]
    log.view, rows_view = f"{log.view}_by_{totals.by}", log.view
    values = {"mapped": mapped, "by": totals.by, "sums": sums, "order": order}
    log.database.run("totals", view=log.view, source=rows_view, **values)
    log.is_ordered = False
    for column in sums:
        log.add_column(column, "DOUBLE")
    gone = [*SEVERAL_ROWS, "predictions", "truth"]
    if by_cluster:  # those who joined late have smaller totals, so their days cannot be compared
        needs_time = totals.are_periods or any(p.trained_until for p in config.policies.values())
        gone += ["cluster"] if needs_time else ["cluster", "time"]
    settings = {"metrics": metrics, "gamma": 1.0, "reward_depends_on": None}
    return _with(config, dict.fromkeys(gone), settings)


def over_one_span(config: Config, written: Config, log: Relation, period: Period | None) -> Config:
    """Moves `log` to a view in which each user's first decision holds all the user's events."""
    log.derive("spanned", settings=written.rewards, period=period)
    log.is_ordered = False
    netted = _net_metrics(written, log) if written.columns.arm else written.metrics
    metrics = {
        name: _changed(metric, column=netted[name].column, bounds=None)
        if name in written.metrics and reads_rewards(written, log, written.metrics[name].column)
        else metric
        for name, metric in config.metrics.items()
    }
    return _with(config, {}, {"metrics": metrics})


def reads_rewards(config: Config, log: Relation, text: str) -> bool:
    return bool(config.rewards and config.rewards.columns.keys() & log_columns_read(log, text))


def columns_that_follow(config: Config, log: Relation) -> set[str]:
    """The columns that an arm's serving wrote, which a reading by arm may leave unmapped."""
    texts = [getattr(config.columns, key) for key in ("action", "step", "position", *PROPENSITIES)]
    texts += config.outcomes.values()
    texts += [policy.column or policy.prob for policy in config.policies.values()]
    return {name for text in texts if text for name in log_columns_read(log, text)}


def _recounts(config: Config, totals: Totals) -> dict[str, Recount]:
    ways = [(name, "mean" if name in totals.of_clusters else "total") for name in totals.both_ways]
    ways += [(name, part.how) for part in totals.parts for name in part.metrics]
    recounts = {}
    for name, how in ways:
        label = RECOUNTINGS[how].label.format(unit=totals.row)
        recounts[unused_name(f"{name} {label}", config.metrics)] = recount_of(config, name, how)
    return recounts


def _with(config: Config, columns: dict[str, Any], settings: dict[str, Any]) -> Config:
    columns_now = config.columns.model_copy(update=columns)
    return config.model_copy(update=settings | {"columns": columns_now})


def _shares(config: Config, log: Relation) -> dict[str, float]:
    if isinstance(config.arms, dict):
        return {arm: share / sum(config.arms.values()) for arm, share in config.arms.items()}
    key = "arm" if config.columns.arm else "action"
    text = getattr(config.columns, key)
    counts = tally(log.database, log.view, log.bind(text, f"columns.{key}").label, "actions", text)
    if not config.columns.arm:
        arms = find_actions(config, counts, ())
    else:
        names = list(dict.fromkeys([*config.policies, LOGGER]))
        labels = Labels.of(counts, names)
        if strays := labels.names[len(names) :]:
            shown = private(listing(map(repr, strays)), "labels")
            message = f"{text!r} holds {shown}, and no policy has such a name."
            raise DataError.of("actions", f"{message} Each arm needs a policy of its name.")
        arms = [names[code] for code in sorted(set(labels.codes.values()))]
    if len(arms) < 2:
        raise DataError.of("actions", f"{text!r} holds fewer than two arms, so this is no trial.")
    return dict.fromkeys(arms, 1 / len(arms))


def _net_metrics(config: Config, log: Relation) -> dict[str, Metric]:
    metrics, added = dict(config.metrics), {}
    if not (config.capacity or any(metric.cost for metric in metrics.values())):
        return metrics
    action = log.bind(config.columns.action, "columns.action").label
    counts = tally(log.database, log.view, action, "actions", config.columns.action)
    labels = Labels.of(counts, actions := find_actions(config, counts, ()))
    check_named_actions(config, actions, ())
    for name, metric in config.metrics.items():
        if metric.cost:
            costs, known = list(metric.deductions.values()), Vocabulary(list(metric.cost))
            by_code = [0.0 if (k := known.index(n)) is None else costs[k] for n in labels.names]
            column = unused_name(f"{name} net of costs", log.types)
            gross = log.bind(metric.column, f"metrics.{name}")
            added[column] = f"{gross.number} - {literal(by_code)}[{labels.code(action)} + 1]"
            metrics[name] = _changed(metric, column=column, cost={}, bounds=_net_bounds(metric))
    log.derive("added", columns=added)
    for column in added:
        log.add_column(column, "DOUBLE")
    return metrics


def unused_name(name: str, taken: Collection[str]) -> str:
    return unused_name(f"{name}_", taken) if name in taken else name


def _changed(metric: Metric, **changes: Any) -> Metric:
    return metric.model_copy(update=changes)


def _net_bounds(metric: Metric) -> tuple[float, float] | None:
    costs = [0.0, *metric.deductions.values()]
    return (metric.bounds[0] - max(costs), metric.bounds[1] - min(costs)) if metric.bounds else None
