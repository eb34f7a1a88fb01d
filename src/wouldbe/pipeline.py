"""The stages in order. The Prefect flow runs these same functions, each as a task."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from pydantic import ValidationError

from wouldbe.config import Config, load_config
from wouldbe.decision import verdicts
from wouldbe.decision.evidence import Evidence, gather
from wouldbe.decision.looks import take_looks
from wouldbe.decision.questions import past_of, questions_of
from wouldbe.diagnostics.dependence import assess_dependence
from wouldbe.errors import ConfigError, revealing
from wouldbe.estimation.estimands import Estimands
from wouldbe.estimation.estimates import Estimates
from wouldbe.logs import open_log
from wouldbe.policies.registry import resolve_models, with_models
from wouldbe.report.tables import titled
from wouldbe.result import Look, Result
from wouldbe.scoring.fitting import Fitted, fit
from wouldbe.scoring.shards import Scored, assess, score
from wouldbe.util.scratch import Scratch
from wouldbe.validation import Validation, validate

__all__ = ["decide", "estimate", "evaluate", "fit", "score", "validate"]


def evaluate(
    logs: pd.DataFrame | str | os.PathLike[str] | None,
    config: Config | Mapping[str, Any] | str | os.PathLike[str],
    previous: Iterable[Result | Mapping[str, Any]] | None = None,
) -> Result:
    """Evaluates the config's policies on the logs, without Prefect or MLflow, leaving no files.

    `previous` holds the earlier results, oldest first, or their `to_dict()`. The verdicts then
    allow for those looks, as nightly runs do.

    Raises `ConfigError` if the config is wrong, and `DataError` if the logs are refused.
    """
    config = load_config(config)
    questions, past = questions_of(config), list(past_of(_results(previous or ()), config))
    config = with_models(config, resolve_models(config, {}))
    with revealing(), open_log(logs, config) as opened, Scratch() as scratch:
        validation = validate(opened)
        fitted = fit(validation.log, validation.kind)
        scored = score(validation.log, fitted, scratch)
        evidence = estimate(validation, fitted, [scored])
        return decide(evidence, take_looks(evidence, questions, past)).revealed()


def _results(previous: Iterable[Result | Mapping[str, Any]]) -> list[Result]:
    try:
        return [Result.model_validate(each) for each in previous]
    except (ValidationError, TypeError):
        message = "previous: give a list of earlier results, or of their `to_dict()`, oldest first."
        raise ConfigError(message) from None


def estimate(validation: Validation, fitted: Fitted, shards: list[Scored]) -> Evidence:
    log, scored = validation.log, sum(shards, Scored())
    assessment = assess(log, fitted, scored)
    estimates = Estimates(Estimands(log.config, fitted, scored), assessment, log)
    for policy in log.config.policies:
        assess_dependence(estimates, log, policy, assessment.policies[policy])
    return gather(log, validation.checks, assessment, estimates)


def decide(evidence: Evidence, looks: dict[str, Look] | None = None) -> Result:
    """Without `looks`, this is every candidate's first."""
    if looks is None:
        looks = take_looks(evidence, questions_of(evidence.config))
    result = verdicts.decide(evidence, looks)
    result.tables = titled(evidence.tables)
    for name, policy in result.policies.items():
        policy.tables = titled(evidence.policies[name].tables)
    return result
