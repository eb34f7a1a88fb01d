"""Tests whether actions change how many rows a user has, and what the totals then come to.

The share by which a policy would change that number is the shift of `carry_over`, with 1 for the
later term.
"""

from functools import partial
from typing import NamedTuple

from scipy.special import ndtri

from wouldbe.config import Config
from wouldbe.inference.quantities import Known, Quantity
from wouldbe.inference.reducer import Measurement
from wouldbe.kinds.carry_over import LEVEL, rows_a_draw, shift_of_gain, side_of
from wouldbe.kinds.histories import ClusterMean, Product, measure_histories
from wouldbe.kinds.pasts import Parts, UserPasts
from wouldbe.kinds.scored import Scope, scope_of

ROWS_TAIL = 0.0025  # of the test on the number of rows; only one side can undo a verdict
UNDONE_TAIL = 0.05  # of that test, where the rows of an A/B test move against its verdict


class MovedRows(NamedTuple):
    """What a policy does to the clusters' totals, against the baseline and per logged row."""

    rows: float
    gain: float
    unsettles: bool
    is_one_draw: bool = False  # whether each cluster kept one


def moved_rows(
    config: Config, parts: Parts, policy: str, metric: str, gain: Quantity, pasts: UserPasts | None
) -> MovedRows | None:
    """The effect on a metric's totals, if actions move the number of a cluster's rows."""
    scope, names = scope_of(config, policy), (policy, config.baseline)
    repeats = shift_of_gain(config, policy, metric, "all", "draw")
    (rows, added), (other_rows, other_added) = (_by_row(config, n, metric, scope) for n in names)
    rows, added = rows - other_rows, added - other_added
    # Whether a row has a next one is far less noisy than how many follow, so either may show it.
    returns = _returns(config, policy, scope) - _returns(config, config.baseline, scope)
    measured = measure_histories(config, parts, [repeats, rows, returns], pasts)
    is_shared = side_of(measured[repeats], 0, LEVEL / 2)
    repeated = rows_a_draw(config, parts, policy, metric, pasts) if is_shared else 1
    if repeated is None:
        return _moved_by_one_draw(config, parts, policy, metric, gain)
    more, total = measured[rows].value / repeated, gain + added / repeated
    if not any(side_of(measured[test], 0, ROWS_TAIL) * more > 0 for test in (rows, returns)):
        return None
    measured = measure_histories(config, parts, [gain, total], pasts)
    return _moved(config, metric, more, measured[gain], measured[total])


def _moved_by_one_draw(
    config: Config, parts: Parts, policy: str, metric: str, gain: Quantity
) -> MovedRows | None:
    scope, names = scope_of(config, policy), (policy, config.baseline)
    (rows, total), (other_rows, other_total) = (
        _by_cluster(config, n, metric, scope) for n in names
    )
    rows, total = rows - other_rows, total - other_total
    mean = partial(ClusterMean, policy, metric, scope)
    pooled = mean("squared contrast") * (mean("squared rows") / mean("rows") / mean("rows") - 1)
    measured = measure_histories(config, parts, [gain, rows, total, pooled])
    shown = side_of(measured[gain], config.turning_gain(metric), config.decision.tail)
    is_against = shown * (measured[total].value - measured[gain].value) < 0
    tail, more = UNDONE_TAIL if is_against else ROWS_TAIL, measured[rows].value
    # A small arm that missed the heaviest users understates its noise, so all arms' sizes count.
    noise = ndtri(tail) ** 2 * measured[pooled].value / measured[pooled].clusters
    is_real = side_of(measured[rows], 0, tail) and more**2 >= noise
    # Where the config says that totals count, they need no test.
    if is_real or (shown and config.metrics[metric].total):
        moved = _moved(config, metric, more, measured[gain], measured[total])
        return moved._replace(is_one_draw=True)
    return None


def _moved(
    config: Config, metric: str, rows: float, gain: Measurement, total: Measurement
) -> MovedRows:
    side = partial(side_of, bar=config.turning_gain(metric), tail=config.decision.tail)
    unsettles = (total.value - gain.value) * side(gain) <= 0 and side(total) != side(gain)
    return MovedRows(rows, total.value, unsettles)


def shortfall_by_draw(config: Config, parts: Parts, policy: str) -> Measurement | None:
    """1 less the mean weight of clusters, if one draw served each and moved its number of rows.

    Right propensities then promise nothing of the mean weight of rows.
    """
    scope = scope_of(config, policy)
    repeats = Product(policy, config.primary, scope, "all", "draw")
    shortfall = Known(1) - ClusterMean(policy, config.primary, scope)
    rows, _ = _by_cluster(config, policy, config.primary, scope)
    measured = measure_histories(config, parts, [repeats, rows, shortfall])
    tail = config.decision.tail
    if side_of(measured[repeats], 0, LEVEL / 2) and side_of(measured[rows], 0, tail):
        return measured[shortfall]
    return None


def _by_row(config: Config, policy: str, metric: str, scope: Scope) -> tuple[Quantity, Quantity]:
    """Under fresh draws, the rows that the policy adds, and the reward that the headline omits."""
    if config.is_logger(policy):
        return Known(0), Known(0)
    mean = partial(Product, policy, metric, scope)
    # This has mean zero. Taking it off keeps weights that were not drawn from passing for churn.
    chance = mean("number", "one") * mean(None, "draw")
    return mean("all", "one") - chance, mean("all", "term") - chance * mean(None, "term")


def _returns(config: Config, policy: str, scope: Scope) -> Quantity:
    """Under fresh draws, what the policy adds to the chance that a row is followed by another."""
    if config.is_logger(policy):
        return Known(0)
    mean = partial(Product, policy, config.primary, scope)
    return mean("last", "one") - mean("any", "one") * mean(None, "draw")


def _by_cluster(
    config: Config, policy: str, metric: str, scope: Scope
) -> tuple[Quantity, Quantity]:
    """Under one draw for each cluster, the policy's rows and its total reward."""
    mean = partial(Product, policy, metric, scope, None)
    # Sampling weights may hide whole clusters, so there the propensities are taken on trust.
    weight = Known(1) if config.columns.weight else ClusterMean(policy, metric, scope)
    return (mean("draw") + 1) / weight, mean("weighted") / weight
