"""Recognises a candidate among earlier runs, and finds the looks that it has had."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wouldbe.config import LOGGER, Config, Policy
from wouldbe.result import DataSummary, Extent, Look, Result
from wouldbe.util.names import digest

THE_LOGGER = Policy(logging=True)
Questions = dict[str, list[str]]  # by candidate


class Counted(NamedTuple):
    """A look of which little more than its number is known: one of release 0.1.0, or a lost one."""

    questions: list[str] | None  # None matches every candidate
    number: int | None  # look k of release 0.1.0 spent 1 / (k (k + 1)); None if it is lost
    extent: Extent | None


Past = Sequence[Look | Counted]  # oldest first


def questions_of(config: Config) -> Questions:
    """Is this candidate better in the primary metric? Asked by its name and by its definition.

    So neither renaming a candidate nor retraining it wins back error, nor does any setting.
    """
    return {
        name: [
            _question(config, candidate)
            for candidate in (name, policy.model_dump(exclude_defaults=True, exclude={"held_out"}))
        ]
        for name, policy in config.policies.items()
        if name != config.baseline and not (policy == THE_LOGGER and config.baseline == LOGGER)
    }


def extent_of(rows: int, data: DataSummary, logged: float | None) -> Extent:
    return Extent(rows=rows, start=data.start, end=data.end, logged=logged)


def is_same(one: Extent, other: Extent) -> bool:
    """Whether two runs saw the same rows and rewards. A metric's settings also move its mean."""
    if (one.rows, one.start, one.end) != (other.rows, other.start, other.end):
        return False
    if one.metric and other.metric and one.metric != other.metric:
        return True
    return math.isclose(one.logged or 0, other.logged or 0, rel_tol=1e-9, abs_tol=1e-12)


def past_of(results: Sequence[Result], config: Config) -> Iterator[Look | Counted]:
    for result in results:
        if looks := [policy.look for policy in result.policies.values() if policy.look]:
            yield from looks
        elif result.data and result.rows and result.policies:
            judged = [n for n, policy in result.policies.items() if policy.risks_error]
            logged = next(iter(result.metrics.values())).logged.estimate
            extent = extent_of(result.rows, result.data, logged)
            yield Counted([_question(config, name) for name in judged], result.look, extent)


def looks_at(questions: list[str], past: Past) -> list[Look]:
    """The looks that were taken at any of these questions, oldest first."""
    looks: list[Look] = []
    for each in past:
        if each.questions is not None and not set(questions) & set(each.questions):
            continue
        if isinstance(each, Look):
            looks.append(each)
        elif not (each.extent and any(is_same(each.extent, look.extent) for look in looks)):
            looks.append(_as_look(each, questions, looks))
    return looks


def looks_by_candidate(config: Config, past: Past) -> dict[str, list[Look]]:
    return {name: looks_at(questions, past) for name, questions in questions_of(config).items()}


def _as_look(counted: Counted, questions: list[str], earlier: list[Look]) -> Look:
    last = max(earlier, key=lambda look: look.spent, default=None)
    number, spent = (last.number + 1, last.spent) if last else (1, 0.0)
    share = (1 - spent) / 2
    if counted.number:
        k = max(counted.number, number)
        share = min(share, 1 / (k * (k + 1)))
    extent = counted.extent or (last.extent.model_copy(update={"rows": 0}) if last else None)
    extent = extent or Extent(rows=0)
    is_measured = last is not None and last.setup is not None
    return Look(
        number=number,
        share=share,
        spent=spent + share,
        questions=questions,
        extent=extent,
        rows=last.rows if last and is_measured else extent.rows,
        information=last.information if last and is_measured else extent.rows,
        growth=last.growth if last else 1,
    )


def _question(config: Config, candidate: object) -> str:
    return digest(repr((config.metrics[config.primary].column, candidate)))
