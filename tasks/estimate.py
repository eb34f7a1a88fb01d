"""Turns scores into estimates, and estimates into verdicts."""

from wouldbe import pipeline
from wouldbe.evidence import Evidence
from wouldbe.fitting import Fitted
from wouldbe.logs import Log
from wouldbe.result import Result
from wouldbe.runs.looks import claim_look
from wouldbe.runs.runs import Run
from wouldbe.scoring import Scored
from wouldbe.tasks.stage import stage
from wouldbe.util.progress import logger


@stage
def estimate(
    run: Run, questions: list[str], log: Log, fitted: Fitted, scored: list[Scored]
) -> Evidence:
    logger.info("Estimating")
    return pipeline.estimate(log, fitted, scored, look=claim_look(run, questions))


@stage
def decide(evidence: Evidence) -> Result:
    return pipeline.decide(evidence)
