"""Where a policy would go, held against where the logger went."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from wouldbe.config import LOGGER
from wouldbe.episodes.sums import StateSums
from wouldbe.episodes.trust import step_sums
from wouldbe.policies.support import MAX_UNSUPPORTED
from wouldbe.result import Chart, Reason, Table
from wouldbe.util.arrays import Floats
from wouldbe.util.wording import count, listing, number

if TYPE_CHECKING:
    from wouldbe.study import Study

THIN, MATTERS = 5, 0.01  # fewer rows than the one, for more visits an episode than the other
MAX_SHOWN = 20


class Coverage:
    def __init__(self, study: "Study", policy: str, states: list[str]) -> None:
        extra, episodes = study.scored.usage.extra, step_sums(study, LOGGER).population
        own: StateSums = extra["states"][policy]
        self.states, self.actions = states, study.log.actions
        self.counts: Floats = extra["counts"]
        self.logged: Floats = extra["states"][LOGGER].visits / episodes
        self.visits, self.unsupported = own.visits / episodes, own.unsupported / episodes
        self.has_gap = max(study.unsupported(policy), self.unsupported.sum()) > MAX_UNSUPPORTED
        self.is_thin = (self.counts < THIN) & (self.visits > MATTERS)
        strain = self.visits / (self.counts + 0.5)
        order = np.lexsort((-strain.ravel(), ~self.is_thin.ravel()))
        pairs = [divmod(int(each), len(self.actions)) for each in order[:MAX_SHOWN]]
        self.pairs = [pair for pair in pairs if self.counts[pair] or self.visits[pair]]

    def gaps(self) -> Iterator[Reason]:
        if self.has_gap:
            order = np.argsort(-self.unsupported)[: np.count_nonzero(self.unsupported)]
            where = listing(f"({self.states[state]})" for state in order)
            message = f"It does what the logger never does in these states: {where}."
            yield Reason(code="unsupported_states", message=message)

    def notes(self) -> Iterator[Reason]:
        untold = self.is_thin & (self.counts > 0) if self.has_gap else self.is_thin
        if thin := [pair for pair in self.pairs if untold[pair]]:
            where = listing(
                f"{self._name(pair)} has {count(self.counts[pair], 'observation')} for "
                f"{number(self.visits[pair])} visits an episode"
                for pair in thin
            )
            message = f"It leans on thinly logged states and actions: {where}."
            yield Reason(code="thin_states", message=message)

    def tables(self) -> Iterator[tuple[str, Table]]:
        yield "state_actions", self._counts()
        yield "divergence", self._divergence()

    def _name(self, pair: tuple[int, int]) -> str:
        return f"({self.states[pair[0]]}, {self.actions[pair[1]]})"

    def _counts(self) -> Table:
        return Table(
            title="Rows by state and action",
            note="The logged rows behind each state and action. Those that the policy visits most "
            f"for each row come first; one that it needs is thin with under {THIN} rows.",
            section="support",
            rows=[
                {
                    "state_and_action": self._name(pair) + (", thin" if self.is_thin[pair] else ""),
                    "rows": int(self.counts[pair]),
                    "logger_visits": self.logged[pair],
                    "policy_visits": self.visits[pair],
                    "thin": self.is_thin[pair],
                }
                for pair in self.pairs
            ],
            chart=Chart(kind="bars", x="state_and_action", y=["rows"]),
        )

    def _divergence(self) -> Table:
        visits = self.visits.sum(axis=1)
        own, logged = (
            each / np.maximum(each.sum(axis=1, keepdims=True), 1e-300)
            for each in (self.visits, self.logged)
        )
        distance = np.abs(own - logged).sum(axis=1) / 2
        order = np.argsort(-distance * visits, kind="stable")[:MAX_SHOWN]
        return Table(
            title="Where the policy and the logger diverge",
            note="The distance is the share of a state's decisions that the policy would have to "
            "change to match the logged ones; states that it visits most count most. Exploring "
            "the favoured action there would help most.",
            section="support",
            rows=[
                {
                    "state": self.states[state],
                    "distance": distance[state],
                    "policy_visits": visits[state],
                    "favours": self.actions[(own - logged)[state].argmax()],
                }
                for state in order[visits[order] > 0]
            ],
            chart=Chart(kind="bars", x="state", y=["distance"]),
        )
