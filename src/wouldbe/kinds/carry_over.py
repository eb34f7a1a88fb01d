"""Tests whether rewards move with a unit's earlier actions, which the headline takes no account of.

With w the policy's one-step weight, w − 1 has mean zero whatever came before it, under any logger.
So if an action leaves no trace, later terms of the headline are uncorrelated with it; otherwise

    shift = E[ Σ_earlier (w − 1) × later term ]

is, to first order, what the headline would gain had the policy taken the earlier actions too.
With 1 for the later term, it is the share by which the policy would change the number of rows.
"""

from collections.abc import Callable, Mapping, Sized
from functools import cache, partial
from typing import Literal, NamedTuple

from scipy.special import ndtri

from wouldbe.config import Config
from wouldbe.inference.quantities import Known, Quantity
from wouldbe.inference.reducer import Measurement
from wouldbe.inference.uncertain import Uncertain
from wouldbe.kinds.histories import ClusterMean, Later, Product, measure_histories
from wouldbe.kinds.pasts import Memory, Parts, UserPasts
from wouldbe.kinds.scored import Scope, of_metric, scope_of

LEVEL = 0.001
# For the one test that a verdict must survive. It is the share of sound verdicts that can be lost.
VERDICT_TAIL = 0.008
ROWS_TAIL = 0.0025  # of the test on the number of rows; only one side can undo a verdict
UNDONE_TAIL = 0.05  # of that test, where the rows of an A/B test move against its verdict
ONE_DRAW = 0.8  # of a user's earlier rows share the row's draw, if one draw served them all
# A trace that all actions share shows in the model's error, without the noise of a weight.
LATERS: list[Later] = ["term", "residual"]


class _Test(NamedTuple):
    statistic: Quantity  # zero without carry-over
    shift: Quantity  # of the gain
    is_presumed: bool = False  # whether the shift counts even within noise


class ShiftTest(NamedTuple):
    """One that has been measured."""

    statistic: Measurement
    shift: float
    corrected: Measurement  # the gain, with that shift
    is_presumed: bool = False


class Shift(NamedTuple):
    size: float  # of the gain
    source: Literal["rows", "periods", "use"] = "rows"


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
    repeats = _shift_of_gain(config, policy, metric, "all", "draw")
    (rows, added), (other_rows, other_added) = (_by_row(config, n, metric, scope) for n in names)
    rows, added = rows - other_rows, added - other_added
    # Whether a row has a next one is far less noisy than how many follow, so either may show it.
    returns = _returns(config, policy, scope) - _returns(config, config.baseline, scope)
    measured = measure_histories(config, parts, [repeats, rows, returns], pasts)
    is_shared = _side(measured[repeats], 0, LEVEL / 2)
    repeated = _rows_a_draw(config, parts, policy, metric, pasts) if is_shared else 1
    if repeated is None:
        return _moved_by_one_draw(config, parts, policy, metric, gain)
    more, total = measured[rows].value / repeated, gain + added / repeated
    if not any(_side(measured[test], 0, ROWS_TAIL) * more > 0 for test in (rows, returns)):
        return None
    measured = measure_histories(config, parts, [gain, total], pasts)
    return _moved(config, metric, more, measured[gain], measured[total])


def _rows_a_draw(
    config: Config, parts: Parts, policy: str, metric: str, pasts: UserPasts | None
) -> float | None:
    """How many of a user's rows count each draw again; None if one draw served them all."""
    shift = partial(_shift_of_gain, config, policy, metric)
    shared = shift("all", "draw") / shift("number", "squared draw")
    rows = shift("others", "draw") / shift(None, "squared draw") + 1
    found = measure_histories(config, parts, [shared, rows], pasts)
    return max(found[rows].value, 1) if found[shared].value < ONE_DRAW else None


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
    shown = _side(measured[gain], config.turning_gain(metric), config.decision.tail)
    is_against = shown * (measured[total].value - measured[gain].value) < 0
    tail, more = UNDONE_TAIL if is_against else ROWS_TAIL, measured[rows].value
    # A small arm that missed the heaviest users understates its noise, so all arms' sizes count.
    noise = ndtri(tail) ** 2 * measured[pooled].value / measured[pooled].clusters
    is_real = _side(measured[rows], 0, tail) and more**2 >= noise
    # Where the config says that totals count, they need no test.
    if is_real or (shown and config.metrics[metric].total):
        moved = _moved(config, metric, more, measured[gain], measured[total])
        return moved._replace(is_one_draw=True)
    return None


def _moved(
    config: Config, metric: str, rows: float, gain: Measurement, total: Measurement
) -> MovedRows:
    side = partial(_side, bar=config.turning_gain(metric), tail=config.decision.tail)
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
    if _side(measured[repeats], 0, LEVEL / 2) and _side(measured[rows], 0, tail):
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


def unseen_shift(
    config: Config,
    parts: Parts,
    policy: str,
    metric: str,
    gain: Quantity,
    pasts: UserPasts | None = None,
) -> Shift | None:
    """How far earlier actions move the gain, if that is beyond noise and unsettles it."""
    scope = scope_of(config, policy)
    shifts: Callable[[Memory | None, Later], Quantity] = cache(
        partial(_shift_of_gain, config, policy, metric)
    )
    is_timed = bool(config.columns.time and not config.markov)
    memories: list[Memory] = ["all", "last"] if is_timed or config.markov else ["all"]
    tests = [_Test(shifts(m, later), shifts(m, "term")) for m in memories for later in LATERS]
    tests += [_Test(shifts("others", "term"), shifts("others", "term"))] * is_timed
    measured = partial(measure_histories, config, parts, pasts=pasts)
    repeats, spread = shifts("all", "draw"), ClusterMean(policy, metric, scope, "spread")
    found = measured([repeats, *[spread] * (not config.markov), *_wanted(gain, tests)])
    if not (config.markov or found[spread].value):
        # The cluster has one outcome, so all its actions bear on that as much as the row's own.
        every = shifts("others", "term") if is_timed else shifts("all", "term")
        tests = [each._replace(is_presumed=each.shift is every) for each in tests]
    if config.markov or not _side(found[repeats], 0, _tail(config, tests)):
        return _unsettling(config, metric, gain, tests, found)

    # Some rows share a draw. Its lasting effects on those rows are in the headline already.
    if rows := _rows_a_draw(config, parts, policy, metric, pasts):
        tests = [each._replace(shift=each.shift / rows) for each in tests[:2]]
        return _unsettling(config, metric, gain, tests, measured(_wanted(gain, tests)))
    if pasts or not is_timed:
        return None
    own, baseline = (_later_value(config, n, metric, scope) for n in (policy, config.baseline))
    return reversal(config, parts, metric, gain, own - baseline)


def reversal(
    config: Config, parts: Parts, metric: str, gain: Quantity, later: Quantity
) -> Shift | None:
    """Finds a gain that turns on users' `later` rows, so that as many again would undo it."""
    longer, bar = (gain + later) / 2, config.turning_gain(metric)
    found = measure_histories(config, parts, [gain, later, longer])
    shown, extended = (_side(found[each], bar, config.decision.tail) for each in (gain, longer))
    # Many a sound gain is all made on a first visit, so the primary metric's must change its sign.
    turned = _side(found[later], 0 if metric == config.primary else bar, VERDICT_TAIL)
    if shown * turned < 0 and extended != shown:
        return Shift(found[later].value - found[gain].value, "use")
    return None


def _later_value(config: Config, policy: str, metric: str, scope: Scope) -> Quantity:
    """On the later half of each cluster's rows."""
    mean = partial(Product, policy, scope=scope, memory="most")
    return of_metric(config, metric, lambda o: mean(o, later="term") / mean(o, later="one"))


def _wanted(gain: Quantity, tests: list[_Test]) -> list[Quantity]:
    return [gain, *(each for test in tests for each in (*test[:2], gain + test.shift))]


def _tail(config: Config, tests: Sized) -> float:
    return LEVEL / (2 * len(tests) * len(config.deciding_metrics))


def _unsettling(
    config: Config,
    metric: str,
    gain: Quantity,
    tests: list[_Test],
    measured: Mapping[Quantity, Measurement],
) -> Shift | None:
    found = [
        ShiftTest(measured[statistic], measured[shift].value, measured[gain + shift], is_presumed)
        for statistic, shift, is_presumed in tests
    ]
    return unsettling(config, metric, measured[gain], found)


def unsettling(
    config: Config, metric: str, gain: Measurement, tests: list[ShiftTest]
) -> Shift | None:
    """The first shift that is real and matters to the verdict. The tests begin as `LATERS` does."""
    side = partial(_side, bar=config.turning_gain(metric), tail=config.decision.tail)
    shown, is_primary = side(gain), metric == config.primary
    # Fatigue lowers what every action earns, where a harm builds under the action itself.
    keenest = tests[LATERS.index("residual" if is_primary else "term")]
    keen_tail = VERDICT_TAIL / (1 if is_primary else len(config.deciding_metrics) - 1)
    for test in tests:
        is_real = test.is_presumed or bool(_side(test.statistic, 0, _tail(config, tests)))
        if shown:
            matters = test.shift * shown < 0 and side(test.corrected) != shown
            is_real |= test is keenest and _side(test.statistic, 0, keen_tail) == -shown
        else:
            matters = is_primary and abs(test.shift) > gain.se
        if matters and is_real:
            return Shift(float(test.shift))
    return None


def _side(measured: Measurement, bar: float, tail: float) -> int:
    """1 or −1 if the quantity is shown to lie above or below the bar."""
    low, high = Uncertain.plain(measured).interval(tail)
    return int(low > bar + 1e-9) - int(high < bar - 1e-9)


def _shift_of_gain(
    config: Config, policy: str, metric: str, memory: Memory | None, later: Later
) -> Quantity:
    scope, of_draws = scope_of(config, policy), later in ("draw", "squared draw")

    def shift(name: str) -> Quantity:
        def mean(outcome: str, memory: Memory | None, later: Later) -> Quantity:
            return Product(name, outcome, scope, memory, later)

        def moved(outcome: str) -> Quantity:
            product = mean(outcome, memory, later)
            if config.markov or of_draws:  # these need no centring
                return product
            return product - mean(outcome, memory, "one") * mean(outcome, None, later)

        if config.is_logger(name):
            return Known(0)
        if of_draws or not config.metrics[metric].per:
            return moved(metric)
        level = partial(mean, memory=None, later="term")
        with_history = of_metric(config, metric, lambda outcome: level(outcome) + moved(outcome))
        return with_history - of_metric(config, metric, level)

    own, baseline = shift(policy), shift(config.baseline)
    return own + baseline if of_draws else own - baseline
