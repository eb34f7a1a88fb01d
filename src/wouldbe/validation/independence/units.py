"""The log as one draw a unit, and what the units that share a column's value have in common."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr

from wouldbe.inference.groups import GroupSums, Membership
from wouldbe.inference.visits import Visits, of_others
from wouldbe.logs import Log
from wouldbe.logs.chunk import Chunk
from wouldbe.logs.clusters import MIN_CLUSTERS
from wouldbe.util.arrays import Floats, Ints, scrambled
from wouldbe.validation.propensities.repeats import MIN_PROPENSITY

LEVEL = 0.001  # over all columns
ONE_DRAW = 0.8  # the stickiness from which one draw served all of a value's units
ARMS = 4  # actions are pooled into at most so many
FITS = 0.001  # the least p-value of shares that fit their propensities
MAX_SORTED = 200_000  # units, for the tests that pair or order them


@dataclass(frozen=True)
class Units:
    """Each decision, or each episode's or slate's first action and total rewards."""

    rows: Ints  # of the log, unit by unit
    starts: Ints  # where each unit's begin
    kept: Floats  # the chance that a fresh draw repeats the action
    action: Ints
    time: Ints | None
    residuals: list[Floats]  # of each deciding metric, from its arm's mean
    draws: list[Floats]  # for each arm, whether it was drawn, less its share; reweighted
    reward: Floats  # the primary metric
    cluster: Ints  # 0, 1, … by the declared cluster; without one, each unit is alone

    @classmethod
    def of(cls, log: Log, thinning: int) -> "Units":
        config = log.config
        frame = pd.concat([_first_rows(log, chunk) for chunk in log.chunks(thinning=thinning)])
        starts = np.flatnonzero(frame["is_first"])
        first, numbers = frame.iloc[starts], frame["action"].to_numpy()[starts]
        action = pd.factorize(numbers, sort=True)[0]
        counts, weight = np.bincount(action), first["weight"].to_numpy()
        kept = counts[action] / len(action)
        if config.shape.has_discrete_actions:
            arm = np.argsort(np.argsort(-counts, kind="stable"))[action] % ARMS
            kept = first["propensity"].to_numpy() if "propensity" in first else kept
        else:
            arm = (numbers > np.median(numbers)).astype(np.intp)
        # Reweighted, each arm is as likely for one value as for another, whatever the logger knew.
        weight = weight / np.maximum(kept, MIN_PROPENSITY) if len(log.actions) else weight
        sizes, residuals, totals = np.maximum(np.bincount(arm, weight), 1e-300), [], []
        for index in range(len(config.deciding_metrics)):
            totals.append(total := np.add.reduceat(frame[f"outcome{index}"].to_numpy(), starts))
            residuals.append(total - (np.bincount(arm, weight * total) / sizes)[arm])
        arms = range(1 if len(sizes) == 2 else len(sizes))  # the second of two mirrors the first
        draws = [weight * ((arm == each) - sizes[each] / sizes.sum()) for each in arms]
        time = first["time"].to_numpy("M8[us]").astype(np.int64) if "time" in first else None
        rows, cluster = frame["row"].to_numpy(), pd.factorize(first["cluster"])[0]
        return cls(rows, starts, kept, action, time, residuals, draws, totals[0], cluster)

    def only(self, chosen: Ints) -> "Units":
        """These units, each with its first row alone."""
        if len(chosen) == len(self.rows):
            return self  # with what it has cached
        return Units(
            self.rows[self.starts[chosen]],
            np.arange(len(chosen)),
            self.kept[chosen],
            self.action[chosen],
            None if self.time is None else self.time[chosen],
            [each[chosen] for each in self.residuals],
            [each[chosen] for each in self.draws],
            self.reward[chosen],
            self.cluster[chosen],
        )

    def is_told_by(self, value: Ints) -> bool:
        """Whether one value marks the units with the usual reward, as "no order" does."""
        is_common = value == np.bincount(value).argmax()
        is_usual = self.reward == self.reward[is_common.argmax()]
        return bool(np.sum(is_common != is_usual) < 0.1 * min(is_usual.sum(), (~is_usual).sum()))

    def is_blank_for_an_action(self, value: Ints) -> bool:
        """Whether one value marks an action's units, as "not sent" does a hold-out's.

        Had one draw served them all, they would not number just what their propensities promise.
        """
        counts = np.bincount(self.action)
        for action in np.flatnonzero(counts > len(self.action) / MIN_CLUSTERS).tolist():
            is_own = self.action == action
            is_marked = value == np.bincount(value[is_own]).argmax()
            if np.sum(is_own != is_marked) < 0.1 * counts[action]:
                return self.imbalance(action) > FITS
        return False

    def is_split_by_chance(self, stratum: Ints) -> bool:
        """Whether each stratum has as much of the commonest action as fresh draws would give."""
        is_own = self.action == np.bincount(self.action).argmax()
        cell = pd.factorize(self.cluster * (stratum.max() + 1) + stratum)[0]
        gaps, of_cell = np.bincount(cell, is_own / self.kept - 1), np.empty(cell.max() + 1, np.intp)
        of_cell[cell] = stratum
        squares = np.bincount(of_cell, gaps) ** 2 / np.bincount(of_cell, gaps**2).clip(1e-300)
        return bool(FITS < chdtrc(len(squares), squares.sum()) < 1 - FITS)  # quotas fit too well

    def imbalance(self, action: int) -> float:
        """The p-value of the action's share, if each cluster was a draw of its own."""
        gaps = np.bincount(self.cluster, np.where(self.action == action, 1 / self.kept, 0) - 1)
        return float(2 * ndtr(-abs(_ratio(gaps.sum(), np.sqrt(gaps @ gaps)))))

    @cached_property
    def shuffled(self) -> Ints:
        return np.argsort(scrambled(self.rows[self.starts]))

    @cached_property
    def tie_rate(self) -> float:
        """The chance that two units share a time."""
        counts = np.unique(np.asarray(self.time), return_counts=True)[1]
        return _ratio(float(counts @ (counts - 1)), len(self.action) * (len(self.action) - 1))


def _first_rows(log: Log, chunk: Chunk) -> pd.DataFrame:
    metrics = enumerate(log.config.deciding_metrics)
    cluster = np.arange(len(chunk.row_index)) if chunk.cluster is None else chunk.cluster
    columns = {
        "row": chunk.row_index,
        "cluster": chunk.row_index[np.searchsorted(cluster, cluster)],  # unique across chunks
        "is_first": True if chunk.step is None else chunk.step == 0,
        "action": chunk.action,
        "weight": chunk.counts,
        "propensity": chunk.propensity,
        "time": chunk.time,
        **{f"outcome{index}": chunk.outcomes[name] for index, name in metrics},
    }
    if not log.config.columns.action:  # without ids, a draw is one that a candidate favours, or not
        favours = (each > chunk.propensity for each in chunk.choices.values())
        columns |= {"action": next(favours, chunk.action) * 1, "propensity": None}
    return pd.DataFrame({name: each for name, each in columns.items() if each is not None})


@dataclass(frozen=True)
class Grouping:
    """The units by one column's value."""

    units: Units
    value: Ints  # 0, 1, … for each unit

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.value)

    @property
    def effective_values(self) -> float:
        return float(len(self.value) ** 2 / np.sum(self.sizes.astype(float) ** 2))

    @cached_property
    def stickiness(self) -> tuple[float, float]:
        """How far a value's units share an action, from 0 for fresh draws to 1, and a p-value."""
        one_of = np.empty(len(self.sizes), np.intp)
        one_of[self.value[self.units.shuffled]] = self.units.shuffled
        later = self.units.shuffled[:MAX_SORTED]
        later = later[one_of[self.value[later]] != later]
        earlier = one_of[self.value[later]]
        action, chance = self.units.action, np.maximum(self.units.kept[later], MIN_PROPENSITY)
        is_kept = action[later] == action[earlier]
        gaps = is_kept / chance - 1  # their mean is at most 0 under fresh draws
        most = np.sum(1 / chance - 1)
        # A logger that seldom explores may never have: the gaps then understate their own spread.
        spread = np.sqrt(max(gaps @ gaps, gaps[is_kept].sum()))
        return _ratio(gaps.sum(), most), float(ndtr(-_ratio(gaps.sum(), spread)))

    @cached_property
    def _membership(self) -> Membership:
        return Membership.of(self.value)

    @cached_property
    def levels(self) -> list[GroupSums]:
        """They show whether rewards differ by value."""
        return [self._membership.sums(each - each.mean()) for each in self.units.residuals]

    @cached_property
    def effects(self) -> list[GroupSums]:
        """They show whether what an action earns differs by value, and so any gain."""
        terms = (each * draw for each in self.units.residuals for draw in self.units.draws)
        return [self._membership.sums(each - each.mean()) for each in terms]

    @property
    def follows_the_action(self) -> float:
        """The p-value of some action landing in the values whose other units earn more.

        A draw cannot move what was known before it, so such a column was recorded afterwards.
        """
        others, z = np.maximum(self.sizes - 1, 1)[self.value], 0.0
        for residual in self.units.residuals:
            level = of_others(self.value, residual) / others
            for draw in self.units.draws:
                terms = draw * (level - level.mean())
                # Each pair of units can count twice, which at most doubles the variance.
                z = max(z, abs(_ratio(terms.sum(), np.sqrt(2 * terms @ terms))))
        return float(2 * ndtr(-z))

    @property
    def carry_over(self) -> float:
        """The p-value of rewards moving with a value's earlier actions more than with its later,
        or of its last action differing from its first, as it does if one drives users away.

        Those of the same time count as earlier. Ties that chance explains are taken off, so that a
        column recorded after the decision, which links all of its rows alike, still cancels.
        """
        units = self.units
        if units.time is None:
            return 1.0
        is_taken = np.arange(len(self.sizes)) % (1 + len(self.value) // MAX_SORTED) == 0
        taken = np.flatnonzero(is_taken[self.value])
        value, z = self.value[taken], 0.0
        visits = Visits.of(value, units.time[taken], units.rows[units.starts[taken]])
        last_less_first = 1.0 * visits.is_last - visits.is_first
        for draw in (each[taken] for each in units.draws):
            lead = 2 * visits.earlier(draw) - (1 + units.tie_rate) * of_others(value, draw)
            leads = (lead * residual[taken] for residual in units.residuals)
            for terms in (draw * last_less_first, *leads):
                sums = np.bincount(value, terms)
                z = max(z, abs(_ratio(sums.sum(), np.sqrt(sums @ sums))))
        return float(2 * ndtr(-z))


def _ratio(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom > 0 else 0.0
