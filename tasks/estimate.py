"""Turns scores into estimates, and estimates into verdicts."""

from wouldbe import pipeline
from wouldbe.decision.evidence import Evidence
from wouldbe.result import Result
from wouldbe.runs.looks import claim_look
from wouldbe.runs.runs import Run
from wouldbe.scoring.fitting import Fitted
from wouldbe.scoring.shards import Scored
from wouldbe.tasks.stage import stage
from wouldbe.util.progress import logger
from wouldbe.validation import Validation


@stage
def estimate(validation: Validation, fitted: Fitted, scored: list[Scored]) -> Evidence:
    logger.info("Estimating")
    return pipeline.estimate(validation, fitted, scored)


@stage
def decide(run: Run, questions: list[str], evidence: Evidence) -> Result:
    return pipeline.decide(evidence, claim_look(run, questions))
