"""Models of one metric under every action, fitted to tell the actions apart.

The headline's reward model keeps only what lowers the error of prediction, and a small effect
hardly does. These models shrink each effect by its own evidence instead.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls

from wouldbe.config import Config
from wouldbe.logs.chunk import Chunk
from wouldbe.models.additive import Additive
from wouldbe.models.encoding import MAX_LEVELS, Encoder
from wouldbe.models.folds import fold_of
from wouldbe.models.forest import Forest
from wouldbe.models.greedy import Scaled, predict_rows
from wouldbe.models.kernel import Kernel
from wouldbe.models.learners import Examples, Layer, Trees
from wouldbe.models.reward import cross_fit, fit_stack, predict_stack
from wouldbe.util.arrays import Floats, Ints
from wouldbe.util.threads import in_threads

CROSS_FITTED_CELLS, CROSS_FITTED_ROWS = 1_000_000, 100_000
MAX_ACTIONS, MAX_COLUMNS = 50, 400  # beyond either, the headline's own layers serve
MIN_ROWS = 60
PULL = 2.0  # toward equal weights, which counts where the models differ by little but noise
CHAINS = 2  # of the sampled trees in a final model, since one chain stays near its first splits
MIN_WEIGHT = 0.05  # a model with less is not worth its time
Stack = list[Layer]  # a model is the sum of its layers


@dataclass(frozen=True)
class CrossFit:
    stacks: list[Stack]  # one for each fold, fitted on the others
    table: Floats  # rows by actions, each row from the stack that never saw it


@dataclass(frozen=True)
class Effects:
    """The plain model is additive, with a few products. The flexible one blends it with others."""

    config: Config
    rows: Chunk
    target: Floats
    encoder: Encoder
    usual_layers: list[Layer]  # the headline's
    is_users: bool  # whether those hold the user's own model or catalogue

    @cached_property
    def fold(self) -> Ints:
        return fold_of(self.rows.split_hash, self.config.models.folds)

    @cached_property
    def compared(self) -> Ints:
        """The rows on which models are cross-fitted and compared: whole clusters."""
        rows = min(CROSS_FITTED_CELLS // (self.encoder.straight + self._actions), CROSS_FITTED_ROWS)
        return np.flatnonzero(
            self.rows.split_hash <= np.sort(self.rows.split_hash)[: max(rows, 5_000)][-1]
        )

    @cached_property
    def plain(self) -> CrossFit:
        return self._predicted(self._plain_stacks)

    @cached_property
    def flexible(self) -> CrossFit:
        if not self.is_rich:
            return self.plain
        return self._predicted([self._blend(members) for members in self._members])

    @cached_property
    def plain_stack(self) -> Stack:
        """Fitted on all the rows, with the layers that helped out of fold."""
        return fit_stack(self._plain_stacks[0], self._examples(slice(None)))

    @cached_property
    def flexible_stack(self) -> Stack:
        if not self.is_rich:
            return self.plain_stack
        examples = self._examples(slice(None))
        wanted = list(self.weights > 0)
        chains = CHAINS if len(self.compared) == len(self.rows) else 1  # too slow on a long log
        return self._blend(self._with_others(self.plain_stack, examples, wanted, chains))

    @cached_property
    def weights(self) -> Floats:
        """Of the plain model, the trees and the kernel, by stacking (Breiman, 1996)."""
        examples, fold = self._compared_examples, self.fold[self.compared]
        effects, left = np.zeros((len(fold), 3)), np.zeros(len(fold))
        for index, members in enumerate(self._members):
            own = examples.take(rows := np.flatnonzero(fold == index))
            tables = np.array([predict_stack(stack, own.inputs) for stack in members])
            # Only differences between actions matter, so all get the best guess of the level.
            levels = tables.mean(axis=2)
            effects[rows] = (tables[:, np.arange(len(rows)), own.action] - levels).T
            left[rows] = _tamed(members[0], own) - levels[0] - levels[1]
        root = np.sqrt(examples.weight)
        pull = PULL * np.std(left * root) + 1e-12
        design = np.vstack([effects * root[:, None], pull * np.eye(3)])
        weights = nnls(design, np.append(left * root, np.full(3, pull / 3)))[0]
        weights = weights / weights.sum() if weights.any() else np.eye(3)[0]
        weights[weights < MIN_WEIGHT] = 0
        return np.asarray(weights / weights.sum())

    def by_fold[Outcome](
        self, work: Callable[[int, Stack], Outcome], stacks: list[Stack]
    ) -> list[Outcome]:
        """The work on each fold and its stack. A user's own model may not expect threads."""
        each = map if self.is_users else in_threads
        return list(each(lambda pair: work(*pair), enumerate(stacks)))

    @property
    def _actions(self) -> int:
        return self.usual_layers[0].actions

    @property
    def is_rich(self) -> bool:
        """Whether the log suits the models here."""
        fits = self._actions <= MAX_ACTIONS and 1 < self.encoder.straight <= MAX_COLUMNS
        counts = np.bincount(self.fold[self.compared], minlength=self.config.models.folds)
        return bool(fits and not self.is_users and counts.sum() - counts.max() >= MIN_ROWS)

    def _examples(self, rows: Ints | slice) -> Examples:
        inputs, weight = self.encoder(self.rows.features.iloc[rows]), self.rows.counts[rows]
        return Examples(inputs, self.rows.action[rows], self.target[rows], weight / weight.mean())

    @cached_property
    def _compared_examples(self) -> Examples:
        return self._examples(self.compared)

    @cached_property
    def _plain_stacks(self) -> list[Stack]:
        layers = self.usual_layers
        if self.is_rich:
            first = Additive(self._actions, _widths(self.encoder))
            layers = [first, *(each for each in layers if isinstance(each, Trees))]
        fold = self.fold[self.compared]
        return cross_fit(layers, self._compared_examples, fold, self.config.models.folds).stacks

    @cached_property
    def _members(self) -> list[list[Stack]]:
        examples, fold = self._compared_examples, self.fold[self.compared]

        def members(index: int, plain: Stack) -> list[Stack]:
            return self._with_others(plain, examples.take(fold != index), [True] * 3)

        return self.by_fold(members, self._plain_stacks)

    def _with_others(
        self, plain: Stack, examples: Examples, wanted: Sequence[bool], chains: int = 1
    ) -> list[Stack]:
        """The others model what is left of the target once the plain model's level is taken off."""
        level = predict_stack(plain, examples.inputs).mean(axis=1)
        examples = examples._replace(target=_tamed(plain, examples) - level)
        actions, seeds = self._actions, range(self.config.seed, self.config.seed + chains)
        forests = (Forest(actions, self.encoder.is_text, seed).fit(examples) for seed in seeds)
        return [
            plain,
            [Scaled(actions, list(forests), 1 / chains, 1 / chains)] if wanted[1] else [],
            [Kernel(actions, _widths(self.encoder)).fit(examples)] if wanted[2] else [],
        ]

    def _blend(self, members: list[Stack]) -> Stack:
        """The plain model's level stays whole, since the others lack it."""
        first, *others = self.weights
        stack: Stack = [Scaled(self._actions, members[0], first, 1.0)]
        for weight, member in zip(others, members[1:], strict=True):
            stack += [Scaled(self._actions, member, weight, weight)] if weight else []
        return stack

    def _predicted(self, stacks: list[Stack]) -> CrossFit:
        table = np.empty((len(self.fold), self._actions))

        def fill(index: int, stack: Stack) -> None:
            rows = np.flatnonzero(self.fold == index)
            table[rows] = predict_rows(stack, self.encoder, self.rows.features.iloc[rows])

        self.by_fold(fill, stacks)
        return CrossFit(stacks, table)


def _tamed(plain: Stack, examples: Examples) -> Floats:
    assert isinstance(plain[0], Additive)
    return plain[0].tamed(examples)


def _widths(encoder: Encoder) -> list[int]:
    """A text feature's indicators make one group, and any other plain column is its own."""
    widths = []
    for column in encoder.columns.values():
        if (levels := getattr(column, "levels", None)) is not None:
            widths.append(min(len(levels), MAX_LEVELS))
        else:
            widths += [1] * (1 + getattr(column, "has_gaps", False))
    return widths
