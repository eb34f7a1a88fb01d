"""How well the reward models fit, as a table of the result."""

from collections.abc import Mapping
from typing import Any

from wouldbe.models.reward import RewardModel
from wouldbe.result import Table


def trial_rows(models: Mapping[str, RewardModel]) -> list[dict[str, Any]]:
    return [
        {"metric": outcome, **trial._asdict()}
        for outcome, model in models.items()
        for trial in model.trials
    ]


def trials_table(rows: list[dict[str, Any]]) -> Table:
    return Table(
        title="The reward model, out of fold",
        note="Each layer fits what the ones above left, and is kept only if it lowers the "
        "error on rows it never saw. A layer without figures failed on the first fold. A "
        "better model narrows DR's interval; it does not move its centre.",
        section="estimators",
        rows=rows,
    )
