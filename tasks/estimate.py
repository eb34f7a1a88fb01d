"""Turns scores into estimates, and estimates into verdicts."""

from wouldbe import pipeline
from wouldbe.evidence import Evidence
from wouldbe.fitting import Fitted
from wouldbe.logs import Log
from wouldbe.operations.looks import claim_look
from wouldbe.operations.runs import Run
from wouldbe.progress import logger
from wouldbe.result import Result
from wouldbe.scoring import Scored
from wouldbe.tasks.stage import stage


@stage
def estimate(
    run: Run, questions: list[str], log: Log, fitted: Fitted, scored: list[Scored]
) -> Evidence:
    logger.info("Estimating")
    return pipeline.estimate(log, fitted, scored, look=claim_look(run, questions))


@stage
def decide(evidence: Evidence) -> Result:
    return pipeline.decide(evidence)
