"""What an episode log adds to each policy's result."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from wouldbe.config import LOGGER, denominator
from wouldbe.episodes import trust
from wouldbe.episodes.coverage import Coverage
from wouldbe.episodes.returns import distribution, return_tables
from wouldbe.estimators.episodes import EpisodeScores, tis
from wouldbe.inference.quantities import Estimated, Quantity
from wouldbe.inference.reducer import measure
from wouldbe.kinds.base import Remarks
from wouldbe.result import Chart, Table
from wouldbe.scored import Judged, ScoredChunk, Series

if TYPE_CHECKING:
    from wouldbe.study import Study

MAX_STEPS_SHOWN = 60


def remarks(study: "Study", states: list[str]) -> dict[str | None, Remarks]:
    config, logged = study.config, distribution(study, LOGGER)
    found: dict[str | None, Remarks] = {}
    for policy in config.policies:
        coverage, tables = Coverage(study, policy, states), dict(_tables(study, policy))
        tables |= dict(coverage.tables()) | dict(return_tables(study, policy, logged))
        gaps, doubts = list(coverage.gaps()), list(trust.doubts(study, policy))
        notes, estimates = list(coverage.notes()), dict(trust.side_estimates(study, policy))
        found[policy] = Remarks(tables, gaps, doubts, notes, estimates=estimates)
    if config.baseline in found:  # a gain is no sounder than its baseline
        weak = found[config.baseline].doubts[:1]
        for policy in config.policies.keys() - {config.baseline}:
            found[policy].doubts += [
                each.model_copy(update={"message": f"For the baseline: {each.message}"})
                for each in weak
            ]
    return found


def _tables(study: "Study", policy: str) -> Iterator[tuple[str, Table]]:
    yield from _by_step(study, policy)
    has_point = not study.value(policy, study.config.primary).no_point
    if has_point and not study.tally(policy).weights.is_weightless:
        yield "heaviest_episodes", _heaviest(study, policy)
        yield "without_heaviest", _without_heaviest(study, policy)
        yield "disagreement", _disagreement(study, policy)


def _by_step(study: "Study", policy: str) -> Iterator[tuple[str, Table]]:
    sums = {"": trust.step_sums(study, policy, "tis")}
    if study.config.markov:
        sums["marginalised_"] = trust.step_sums(study, policy, "drl")
    horizon = len(sums[""].ess)
    spaced = np.unique(np.geomspace(1, max(horizon, 1), MAX_STEPS_SHOWN).round().astype(int)) - 1
    shown = range(horizon) if horizon <= MAX_STEPS_SHOWN else spaced.tolist()
    for measure_of, title, note in (
        ("ess", "Effective episodes", "Rewards from a step on rest on about this many episodes."),
        ("mean_weight", "Mean weight", "A fall from 1 means paths that the log does not hold."),
    ):
        columns = {kind + measure_of: getattr(each, measure_of) for kind, each in sums.items()}
        table = Table(
            title=f"{title} by step",
            note=f"Steps count from 0, and an ended episode keeps its last weight. {note}",
            section="support",
            rows=[{"step": k} | {name: each[k] for name, each in columns.items()} for k in shown],
            chart=Chart(kind="lines", x="step", y=list(columns)),
        )
        yield f"{measure_of}_by_step", table


def _heaviest(study: "Study", policy: str) -> Table:
    weights = study.tally(policy).weights
    heaviest = [(log, row_index) for log, row_index in weights.heaviest if log > -np.inf]
    labels = study.log.unit_labels([row_index for _, row_index in heaviest])
    with np.errstate(over="ignore"):
        rows = [
            {"episode": label, "weight": np.exp(log), "share_of_weight": weights.share_of(log)}
            for label, (log, _) in zip(labels, heaviest, strict=True)
        ]
    return Table(
        title="The heaviest episodes",
        note="If a few hold much of the weight, the estimate is mostly their story. Read them.",
        section="support",
        rows=rows,
        chart=Chart(kind="bars", x="episode", y=["share_of_weight"]),
    )


def _without_heaviest(study: "Study", policy: str) -> Table:
    primary, row_index = study.config.primary, study.tally(policy).weights.heaviest[0][1]
    others = Judged(f"{policy}, without its heaviest episode")
    scope = study.kind.scope(policy)

    def estimates(*conditions: Judged) -> dict[str, Quantity]:
        within = scope.union(conditions)
        plain: Quantity = Estimated(Series(tis, policy, primary, within))
        if study.config.metrics[primary].per:
            plain /= Estimated(Series(tis, policy, denominator(primary), within))
        headline = study.ask.value(policy, primary, within).point
        return {study.kind.headline(policy): headline, "tis": plain}

    whole, rest = estimates(), estimates(others)
    parts = [partial(_leaving_out, load, others, row_index) for load in study.scored.parts]
    measured = measure(parts, (), [*whole.values(), *rest.values()])
    return Table(
        title="Without the heaviest episode",
        note=f"The value with and without {study.kind.locate(study, [row_index])[0]}. An estimate "
        "that one episode can move this far is no firmer than that.",
        section="sensitivity",
        rows=[
            {"estimator": name, "with": measured[each].value, "without": measured[rest[name]].value}
            for name, each in whole.items()
        ],
        chart=Chart(kind="bars", x="estimator", y=["with", "without"]),
    )


def _leaving_out(load: Callable[[], ScoredChunk], others: Judged, row_index: int) -> ScoredChunk:
    part = load()
    scores = next(iter(part.scores.values()))
    assert isinstance(scores, EpisodeScores)
    episode = np.cumsum(scores.step == 0)
    kept = ~np.isin(episode, episode[part.row_index == row_index])
    return replace(part, judged=part.judged | {others.policy: kept})


def _disagreement(study: "Study", policy: str) -> Table:
    primary, headline = study.config.primary, study.kind.headline(policy)
    values = {
        name: study[study.ask.estimate(name, policy, primary)].value
        for name in study.kind.estimators
        if not study.ask.why_not(name, policy)
    }
    return Table(
        title="Estimator disagreement",
        note=f"Each estimate less that of {headline}. The weighting estimators part from it when "
        "the weights are uneven; dm, when the features miss some of the state.",
        section="estimators",
        rows=[
            {"estimator": name, "difference": value - values[headline]}
            for name, value in values.items()
            if name != headline
        ],
        chart=Chart(kind="bars", x="estimator", y=["difference"]),
    )
