"""Trees of questions about a row, with their SQL and their words. Saved policies name them."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from wouldbe.logs.database import literal
from wouldbe.util.arrays import Bools, Ints
from wouldbe.util.private import private
from wouldbe.util.wording import count, listing

Facts = Mapping[str | int, pd.Series]  # features by name, and eligibility flags by action


class Asks(Protocol):
    def holds(self, data: Any, rows: Ints) -> Bools: ...


@dataclass(frozen=True)
class Branch[Q: Asks]:
    """A leaf is a number: an action's index, unless its tree says otherwise."""

    question: Q
    yes: "Branch[Q] | int"
    no: "Branch[Q] | int"


def leaves_of(node: Branch[Any] | int, data: Any, rows: Ints) -> Ints:
    """The leaf that each of these rows reaches."""
    if not isinstance(node, Branch):
        return np.full(len(rows), node)
    holds, found = node.question.holds(data, rows), np.empty(len(rows), np.intp)
    for child, answer in ((node.yes, holds), (node.no, ~holds)):
        places = np.flatnonzero(answer)  # several times faster than indexing by the mask
        found[places] = leaves_of(child, data, rows.take(places))
    return found


def paths[Q: Asks](node: Branch[Q] | int) -> Iterator[tuple[list[tuple[Q, bool]], int]]:
    """Each leaf, with the questions and answers that lead to it. Yes comes first."""
    if not isinstance(node, Branch):
        yield [], node
        return
    for answer, child in ((True, node.yes), (False, node.no)):
        yield from (([(node.question, answer), *path], leaf) for path, leaf in paths(child))


def with_questions[Q: Asks](node: Branch[Q] | int, change: Callable[[Q], Q]) -> Branch[Q] | int:
    if not isinstance(node, Branch):
        return node
    yes, no = (with_questions(child, change) for child in (node.yes, node.no))
    return Branch(change(node.question), yes, no)


class Subject(NamedTuple):
    """What a question is about: a feature or an eligibility flag."""

    key: str | int  # in `Facts`
    name: str
    sql: str  # over the log's own columns
    is_time: bool = False  # then it is in days since 1970
    is_public: bool = False  # whether its text values may leave the terminal, as a segment's may


@dataclass(frozen=True)
class AtMost:
    subject: Subject
    threshold: float
    takes_gaps: bool
    has_gaps: bool  # among the rows that it was learned from

    def holds(self, data: Facts, rows: Ints) -> Bools:
        values = data[self.subject.key].to_numpy(float, na_value=np.nan)[rows]
        holds: Bools = ~(values > self.threshold) if self.takes_gaps else values <= self.threshold
        return holds

    @property
    def sql(self) -> str:
        value, limit = self.subject.sql, repr(self.threshold).removesuffix(".0")
        if self.threshold == np.inf:
            return f"{value} is not null"
        if len(limit) > 15:  # DuckDB would read it as a decimal, and round twice
            limit = literal(self.threshold)
        return f"{value} <= {limit}" + f" or {value} is null" * self.takes_gaps

    def words(self, answer: bool) -> str:
        name, limit = self.subject.name, repr(self.threshold).removesuffix(".0")
        if self.threshold == np.inf:
            return f"{name} is {'known' if answer else 'missing'}"
        if self.subject.is_time:
            limit = f"{np.datetime64(round(self.threshold * 86400), 's')} UTC".replace("T", " ", 1)
        gaps = " or missing" * (self.has_gaps and answer == self.takes_gaps)
        return f"{name} {'≤' if answer else '>'} {limit}{gaps}"

    def with_values(self, rename: Callable[[str], str]) -> Self:
        return self


@dataclass(frozen=True)
class Among:
    """A gap is among no values."""

    subject: Subject
    values: tuple[str, ...]
    spellings: tuple[str, ...]  # every way in which the log writes them

    def holds(self, data: Facts, rows: Ints) -> Bools:
        return np.asarray(data[self.subject.key].isin(self.values).to_numpy(bool)[rows])

    @property
    def sql(self) -> str:
        """Outside the terminal the values go by their digests, and it still chooses alike."""
        value, digests = self.subject.sql, map(_sha256, self.spellings)
        plain = f"{value} in ({', '.join(map(literal, self.spellings))})"
        hidden = f"sha256({value}) in ({', '.join(map(literal, digests))})"
        return plain if self.subject.is_public else private(plain, hidden)

    def words(self, answer: bool) -> str:
        values = listing(map(repr, self.values), 12).replace(" and '", " or '")
        if not self.subject.is_public:
            hidden = f"one of {count(len(self.values), 'value')}"
            values = private(values, hidden if self.values[1:] else "a certain value")
        return f"{self.subject.name} is {'' if answer else 'not '}{values}"

    def with_values(self, rename: Callable[[str], str]) -> Self:
        return replace(self, values=tuple(map(rename, self.values)), spellings=())


Question = AtMost | Among
Rule = Branch[Question] | int


def as_sql(node: Rule, leaf: Callable[[int], str], indent: str = "") -> str:
    """A question that is null counts as no, as it does in `holds`."""
    if not isinstance(node, Branch):
        return leaf(node)
    lines, inner = ["case"], indent + "  "
    while isinstance(node, Branch):
        lines.append(f"{inner}when {node.question.sql} then {as_sql(node.yes, leaf, inner)}")
        node = node.no
    return "\n".join([*lines, f"{inner}else {leaf(node)}", f"{indent}end"])


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
