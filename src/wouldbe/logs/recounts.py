"""Counts a metric in a second way, where validation doubts the way in which it was logged."""

from typing import NamedTuple

from wouldbe.config import Config
from wouldbe.config.recounts import RECOUNTINGS, recount_of
from wouldbe.logs.arms import unused_name
from wouldbe.logs.database import identifier
from wouldbe.logs.relation import Relation


class Way(NamedTuple):
    how: str  # a key of RECOUNTINGS
    key: str  # SQL
    order: str | None = None  # SQL; with it, what counts once stands on the last row
    is_mean: bool = False  # over what counts, and not over the rows


def recounted(config: Config, written: Config, log: Relation, ways: dict[str, Way]) -> Config:
    """Adds a recount of each of these metrics, and moves `log` to a view that holds them."""
    metrics = dict(config.metrics)
    for name, way in ways.items():
        label = unused_name(f"{name} {RECOUNTINGS[way.how].label}", [*metrics, *log.types])
        column, share = identifier(label), identifier(f"__share of {label}")
        # The two differ by any costs.
        gross, net = (log.bind(each.metrics[name].column, "").number for each in (written, config))
        log.derive("recounted", way=way, gross=gross, net=net, label=column, share=share)
        per = share if way.is_mean else config.metrics[name].per
        metrics[label] = recount_of(config, name, way.how, column=column, per=per, bounds=None)
    log.is_ordered = False
    return config.model_copy(update={"metrics": metrics})
