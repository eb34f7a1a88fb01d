"""The stages in order. The Prefect flow runs these same functions, each as a task."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from math import inf
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from wouldbe.config import Config, load_config
from wouldbe.decision import verdicts
from wouldbe.decision.evidence import Evidence, gather
from wouldbe.decision.looks import take_looks
from wouldbe.decision.questions import Past, Questions, looks_by_candidate, past_of, questions_of
from wouldbe.errors import ConfigError, revealing
from wouldbe.estimation.estimands import Estimands
from wouldbe.estimation.estimates import Estimates
from wouldbe.estimation.unit_scores import UnitScores
from wouldbe.learning.handover import Handed, note_changes, policies_to_save
from wouldbe.logs import open_log
from wouldbe.policies.registry import resolve_models, with_models, with_registrations
from wouldbe.report.tables import titled
from wouldbe.result import Look, Result
from wouldbe.scoring.facts import facts_of
from wouldbe.scoring.fitting import Fitted, fit
from wouldbe.scoring.shards import Scored, assess, score
from wouldbe.util.scratch import Scratch
from wouldbe.validation import Validation, validate

__all__ = ["decide", "estimate", "evaluate", "fit", "score", "validate"]

SCORES_KEPT = 1_000_000  # rows × policies × metrics that a result holds from the start


def evaluate(
    logs: Any,
    config: Config | Mapping[str, Any] | str | os.PathLike[str],
    previous: Iterable[Result | Mapping[str, Any]] | None = None,
) -> Result:
    """Evaluates the config's policies on the logs, without Prefect or MLflow, leaving no files.

    `logs` is a path, a pandas or polars DataFrame, an Arrow table, a DuckDB relation, or None for
    the config's own. `previous` holds the earlier results, oldest first, or their `to_dict()`.
    The verdicts then allow for those looks, as nightly runs do.

    Raises `ConfigError` if the config is wrong, and `DataError` if the logs are refused.
    """
    config = load_config(config)
    results = _results(previous or ())
    questions, past = questions_of(config), list(past_of(results, config))
    models = resolve_models(config, {})
    looks = looks_by_candidate(config, past if models else ())
    config = with_registrations(with_models(config, models), looks)
    logs = logs.copy(deep=False) if isinstance(logs, pd.DataFrame) else logs  # it may gain columns
    run = partial(_run, logs, config, questions, past, _last_policies(results))
    result = run(SCORES_KEPT)
    result.in_memory.scores = result.in_memory.scores or _scored_again(run, result)
    return result


def _run(
    logs: Any,
    config: Config,
    questions: Questions,
    past: Past,
    earlier: Mapping[str, str | Handed],
    scores_kept: float,
) -> Result:
    with revealing(), open_log(logs, config) as opened, Scratch() as scratch:
        validation = validate(opened)
        fitted = fit(validation.log, validation.kind)
        scored = score(validation.log, fitted, scratch)
        evidence = estimate(validation, fitted, scored)
        result = decide(evidence, take_looks(evidence, questions, past))
        note_changes(result, validation.log, fitted.scorer.learned, earlier)
        result = result.revealed()
        result.in_memory.policies = policies_to_save(validation.log, fitted.scorer.learned)
        if opened.rows * len(config.policies) * len(config.metrics) <= scores_kept:
            estimands = Estimands(validation.log.config, fitted, scored)
            index = logs.index if isinstance(logs, pd.DataFrame) else None
            result.in_memory.scores = UnitScores.of(estimands, validation.log.unit_ids(), index)
        return result


def _last_policies(results: list[Result]) -> dict[str, str | Handed]:
    """A stored result has its rules as SQL, and one still in memory has its models too."""
    policies: dict[str, str | Handed] = {}
    for result in results[-1:]:
        policies |= {
            n: p.learned.sql for n, p in result.policies.items() if p.learned and p.learned.sql
        }
        policies |= result.in_memory.policies
    return policies


def _scored_again(
    run: Callable[[float], Result], result: Result
) -> Callable[[str, str], pd.DataFrame]:
    """A large log's scores cost nothing until they are asked for, and then a second run."""
    figures = ["value", "gain", "ess"]
    reported = result.to_pandas()[figures]

    @cache
    def scores() -> Any:
        again = run(inf)
        if not np.allclose(again.to_pandas()[figures], reported, 1e-6, 1e-12, equal_nan=True):
            raise ValueError("The log or a policy has changed since `evaluate`. Call it again.")
        return again.in_memory.scores

    return lambda policy, metric: scores()(policy, metric)


def _results(previous: Iterable[Result | Mapping[str, Any]]) -> list[Result]:
    try:
        return [Result.model_validate(each) for each in previous]
    except (ValidationError, TypeError):
        message = "previous: give a list of earlier results, or of their `to_dict()`, oldest first."
        raise ConfigError(message) from None


def estimate(validation: Validation, fitted: Fitted, scored: Scored) -> Evidence:
    log = validation.log
    assessment = assess(log, fitted, scored)
    estimates = Estimates(Estimands(log.config, fitted, scored), assessment, facts_of(log, scored))
    return gather(validation.checks, assessment, estimates)


def decide(evidence: Evidence, looks: dict[str, Look] | None = None) -> Result:
    """Without `looks`, this is every candidate's first."""
    if looks is None:
        looks = take_looks(evidence, questions_of(evidence.config))
    result = verdicts.decide(evidence, looks)
    result.tables = titled(evidence.tables)
    for name, policy in result.policies.items():
        policy.tables = titled(evidence.policies[name].tables)
    return result
