"""Tests whether rewards move with a unit's earlier actions, which the headline takes no account of.

With w the policy's one-step weight, w − 1 has mean zero whatever came before it, under any logger.
So if an action leaves no trace, later terms of the headline are uncorrelated with it; otherwise

    shift = E[ Σ_earlier (w − 1) × later term ]

is, to first order, what the headline would gain had the policy taken the earlier actions too.
"""

from collections.abc import Callable, Mapping, Sized
from functools import cache, partial
from typing import Literal, NamedTuple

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
        partial(shift_of_gain, config, policy, metric)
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
    if config.markov or not side_of(found[repeats], 0, _tail(config, tests)):
        return _unsettling(config, metric, gain, tests, found)

    # Some rows share a draw. Its lasting effects on those rows are in the headline already.
    if rows := rows_a_draw(config, parts, policy, metric, pasts):
        tests = [each._replace(shift=each.shift / rows) for each in tests[:2]]
        return _unsettling(config, metric, gain, tests, measured(_wanted(gain, tests)))
    if pasts or not is_timed:
        return None
    own, baseline = (_later_value(config, n, metric, scope) for n in (policy, config.baseline))
    return reversal(config, parts, metric, gain, own - baseline)


def rows_a_draw(
    config: Config, parts: Parts, policy: str, metric: str, pasts: UserPasts | None
) -> float | None:
    """How many of a user's rows count each draw again; None if one draw served them all."""
    shift = partial(shift_of_gain, config, policy, metric)
    shared = shift("all", "draw") / shift("number", "squared draw")
    rows = shift("others", "draw") / shift(None, "squared draw") + 1
    found = measure_histories(config, parts, [shared, rows], pasts)
    return max(found[rows].value, 1) if found[shared].value < ONE_DRAW else None


def reversal(
    config: Config, parts: Parts, metric: str, gain: Quantity, later: Quantity
) -> Shift | None:
    """Finds a gain that turns on users' `later` rows, so that as many again would undo it."""
    longer, bar = (gain + later) / 2, config.turning_gain(metric)
    found = measure_histories(config, parts, [gain, later, longer])
    shown, extended = (side_of(found[each], bar, config.decision.tail) for each in (gain, longer))
    # Many a sound gain is all made on a first visit, so the primary metric's must change its sign.
    turned = side_of(found[later], 0 if metric == config.primary else bar, VERDICT_TAIL)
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
    side = partial(side_of, bar=config.turning_gain(metric), tail=config.decision.tail)
    shown, is_primary = side(gain), metric == config.primary
    # Fatigue lowers what every action earns, where a harm builds under the action itself.
    keenest = tests[LATERS.index("residual" if is_primary else "term")]
    keen_tail = VERDICT_TAIL / (1 if is_primary else len(config.deciding_metrics) - 1)
    for test in tests:
        is_real = test.is_presumed or bool(side_of(test.statistic, 0, _tail(config, tests)))
        if shown:
            matters = test.shift * shown < 0 and side(test.corrected) != shown
            is_real |= test is keenest and side_of(test.statistic, 0, keen_tail) == -shown
        else:
            matters = is_primary and abs(test.shift) > gain.se
        if matters and is_real:
            return Shift(float(test.shift))
    return None


def side_of(measured: Measurement, bar: float, tail: float) -> int:
    """1 or −1 if the quantity is shown to lie above or below the bar."""
    low, high = Uncertain.plain(measured).interval(tail)
    return int(low > bar + 1e-9) - int(high < bar - 1e-9)


def shift_of_gain(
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
