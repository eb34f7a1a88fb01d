"""Thousands of actions, at a cost of rows + actions where tables would cost rows × actions.

It applies when every policy picks one action a row, mixed with the uniform policy, and gives the
same numbers as the tables would.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from wouldbe.estimators.scores import Scores
from wouldbe.kinds.base import Remarks, Usage
from wouldbe.kinds.catalogue import Catalogue
from wouldbe.logs.chunk import Chunk
from wouldbe.models.encoding import Inputs
from wouldbe.models.summary import trial_rows, trials_table
from wouldbe.policies.choices import Choice, Chooser, run_code
from wouldbe.policies.support import CERTAIN, MAX_EXAMPLES, Gaps, Logger
from wouldbe.scored import ScoredChunk
from wouldbe.util.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from wouldbe.logs import Log
    from wouldbe.study import Study

MANY_ACTIONS = 200


@dataclass(frozen=True, kw_only=True)
class Pick(Choice):
    """`action` with probability `firm`, and otherwise any action at random."""

    action: Ints  # −1 for a novel label
    firm: float

    def mass_on(self, wanted: Bools, rows: Any) -> Floats:
        picked = np.append(wanted, False)[self.action[rows]]
        return np.asarray(self.firm * picked + (1 - self.firm) * wanted.mean())

    def volumes(self, weight: Floats, actions: int, rows: Any = slice(None)) -> Floats:
        picked = np.bincount(self.action[rows] + 1, weight[rows], actions + 1)[1:]
        return np.asarray(self.firm * picked + (1 - self.firm) * weight[rows].sum() / actions)

    def overlap(self, other: "Pick", actions: int) -> Floats:
        """Σ_a π(a) π′(a) / μ(a) under the uniform logger."""
        own, others = (each.firm * (each.action >= 0) for each in (self, other))
        masses = (own + 1 - self.firm) * (others + 1 - other.firm)
        return np.asarray(masses + own * others * (actions * (self.action == other.action) - 1))


class Picker(Chooser):
    def __call__(self, name: str) -> Choice:
        policy = self.config.policies[name]
        choice, kept = self._form(name, policy), 1 - policy.epsilon
        choice = replace(
            choice,
            logged=kept * choice.logged + policy.epsilon / len(self.actions),
            novel={label: kept * mass for label, mass in choice.novel.items()},
        )
        return replace(choice, firm=kept * choice.firm) if isinstance(choice, Pick) else choice

    def uniform(self) -> Pick:
        chance = np.full(len(self.chunk), 1 / len(self.actions))
        return Pick(chance, action=self.chunk.action, firm=0.0)

    def from_indices(self, picked: Ints) -> Pick:
        return Pick((picked == self.chunk.action).astype(float), action=picked, firm=1.0)


class Sparse(Catalogue):
    @staticmethod
    def suits(log: "Log") -> bool:
        config, columns = log.config, log.config.columns
        tables = columns.logging_probs, columns.eligible, columns.predictions, columns.truth
        if any(tables) or config.propensities == "estimated" or config.models.reward is not None:
            return False

        def picks(name: str) -> bool:
            if config.policies[name].form not in ("python", "mlflow"):
                return config.policies[name].form not in ("probs", "learn")
            output = run_code(name, config, log.sample(1))
            return np.ndim(output) == 1

        return all(map(picks, config.policies))

    def read(self, log: "Log") -> None:
        super().read(log)
        self.width = 1

    def logger(self, chunk: Chunk, inputs: Inputs | None = None) -> Logger:
        assert chunk.propensity is not None
        return Logger(chunk.propensity, None, None, 1 / self.rows)

    def chooser(self, chunk: Chunk, logger: Logger, learned: Any = None) -> Picker:
        picker = Picker(self.config, self.actions, chunk, Choice(logger.propensity))
        if not self.support.is_uniform:
            return picker
        return replace(picker, logger=replace(picker.uniform(), logged=logger.propensity))

    def score(self, chunk: Chunk) -> tuple[ScoredChunk, Usage]:
        inputs, logger = self.encoder(chunk.features), self.logger(chunk)
        choices = self.choices(chunk, logger, inputs)
        weighed = {name: self._weigh(name, choices, chunk, logger) for name in choices}
        scores = {
            (name, outcome): Scores(reward=self.net(chunk, outcome), **weighed[name], **fields)
            for outcome in self.config.outcomes
            for name, fields in self._model(chunk, inputs, outcome, choices)
        }
        judged = self.judged(chunk)
        scored = ScoredChunk(
            chunk.row_index, chunk.sample_weight, chunk.cluster, scores, judged, chunk.segments
        )
        return self.completed(chunk, logger, choices, scored)

    def _weigh(
        self, policy: str, choices: dict[str, Choice], chunk: Chunk, logger: Logger
    ) -> dict[str, Any]:
        choice, other, actions = choices[policy], choices[self.config.baseline], len(self.actions)
        weighed: dict[str, Any] = {"weight": choice.logged / logger.propensity}
        if not self.is_logger(policy):
            weighed["unsupported"] = self._unsupported(choice, chunk, logger)
        if self.support.is_uniform and isinstance(choice, Pick):
            weighed["expected_square"] = square = choice.overlap(choice, actions)
            if isinstance(other, Pick):
                apart = other.overlap(other, actions) - 2 * choice.overlap(other, actions)
                weighed["expected_square_of_gain"] = square + apart
        return weighed

    def _model(
        self, chunk: Chunk, inputs: Inputs, outcome: str, choices: dict[str, Choice]
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        model, fold, costs = self.reward_models[outcome], self.fold(chunk), self.costs(outcome)

        def mixed(among: Bools, rows: Any) -> Floats:
            shares = among / len(among)
            return np.asarray(model.mixed(inputs.take(rows), fold[rows], shares) - costs @ shares)

        predicted = model.at(inputs, fold, chunk.action) - costs[chunk.action]
        mean = mixed(np.ones(len(costs), bool), slice(None))
        for name, choice in choices.items():
            if not isinstance(choice, Pick):  # a `prob` policy's residual is from the mean
                q = predicted if self.is_logger(name) else np.full(len(chunk), self.means[outcome])
                yield name, {"predicted": q, "expected": predicted}
                continue
            is_novel, picked = choice.action < 0, np.zeros(len(chunk))
            if choice.firm:
                known = model.at(inputs, fold, choice.action) - costs[choice.action]
                picked = choice.firm * np.where(is_novel, mean, known)
            imputed = picked * is_novel
            for rows, closed in () if self.is_logger(name) else self._closed(chunk):
                imputed[rows] += picked[rows] * np.append(closed, False)[choice.action[rows]]
                imputed[rows] += (1 - choice.firm) * mixed(closed, rows)
                imputed[rows] -= (choice.logged * predicted)[rows] * closed[chunk.action[rows]]
            fields = {"predicted": predicted, "expected": picked + (1 - choice.firm) * mean}
            yield name, fields | {"imputed": imputed if imputed.any() else None}

    def _closed(self, chunk: Chunk) -> Iterator[tuple[Ints, Bools]]:
        """Groups of rows, each with the actions closed to it. A row's logged action is not."""
        assert chunk.propensity is not None
        never, absences = self.support.never, self.support.absences
        is_certain, day = chunk.propensity >= CERTAIN, chunk.day
        groups = [(is_certain, np.ones_like(never))]
        groups += [(~is_certain & (day == d), absent | never) for d, absent in absences.items()]
        groups.append((~is_certain & ~np.isin(day, list(absences)), never))
        return ((np.flatnonzero(rows), shut) for rows, shut in groups if rows.any() and shut.any())

    def _unsupported(self, choice: Choice, chunk: Chunk, logger: Logger) -> Floats | None:
        if not isinstance(choice, Pick):
            return logger.unsupported(choice)
        mass = sum(choice.novel.values(), np.zeros(len(chunk)))
        for rows, closed in self._closed(chunk):
            mass[rows] += (
                choice.mass_on(closed, rows) - choice.logged[rows] * closed[chunk.action[rows]]
            )
        return mass if mass.any() else None

    def gaps_of(self, chunk: Chunk, logger: Logger, choices: dict[str, Choice]) -> Usage:
        candidates = (name for name in choices if not self.is_logger(name))
        return Usage({name: self._gaps(choices[name], chunk, logger) for name in candidates})

    def _gaps(self, choice: Choice, chunk: Chunk, logger: Logger) -> Gaps:
        novel, actions = Gaps.of(choice, None, self.actions, chunk), len(self.actions)
        if (
            not isinstance(choice, Pick)
            or (mass := self._unsupported(choice, chunk, logger)) is None
        ):
            return novel
        weight, lost = (
            np.ones(len(chunk)) if chunk.sample_weight is None else chunk.sample_weight,
            np.zeros(actions),
        )
        for rows, closed in self._closed(chunk):
            logged = np.bincount(chunk.action[rows], (weight * choice.logged)[rows], actions)
            lost += closed * (choice.volumes(weight, actions, rows) - logged)
        by_action = Counter({self.actions[a]: lost[a] for a in np.flatnonzero(lost > 1e-12)})
        row_indices = np.sort(chunk.row_index[mass > 0])
        return Gaps(
            novel.by_action + by_action,
            len(row_indices),
            tuple(row_indices[:MAX_EXAMPLES].tolist()),
        )

    def usage_of(self, chunk: Chunk, logger: Logger, choices: dict[str, Choice]) -> Usage:
        usage = super().usage_of(chunk, logger, choices)
        weight = np.ones(len(chunk)) if chunk.sample_weight is None else chunk.sample_weight
        for name, choice in choices.items():
            if isinstance(choice, Pick) and not self.is_logger(name):
                usage.mix[name] = choice.volumes(weight, len(self.actions))
        return usage

    def in_category(self, choice: Choice, chunk: Chunk) -> Floats:
        assert self.category is not None
        logged = self.category[chunk.action]
        at_random = np.bincount(self.category)[logged] / len(self.actions)
        if not isinstance(choice, Pick):  # the uniform logger
            return np.asarray(at_random)
        agrees = np.append(self.category, -1)[choice.action] == logged
        return np.asarray(choice.firm * agrees + (1 - choice.firm) * at_random)

    def remarks(self, study: "Study") -> dict[str | None, Remarks]:
        """The sensitivity analyses need tables, and on a sample this thin would show only noise."""
        tables = {"reward_model": trials_table(trial_rows(self.reward_models))}
        return self.with_direct_effects(study, {None: Remarks(tables)})
