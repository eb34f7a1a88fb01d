"""Counts a metric in a second way, where validation doubts the way in which it was logged."""

from typing import NamedTuple

from wouldbe.config import Config
from wouldbe.logs.arms import recount_of, unused_name
from wouldbe.logs.database import identifier
from wouldbe.logs.mapping import Mapping

WORDS = {
    "once": "counted once",  # for each value of the key
    "rises": "by its rises",  # within each value of the key
    "tracked": "where tracked",  # these two leave out the rows where the key is true
    "events": "among events",
}


class Way(NamedTuple):
    how: str  # one of those
    key: str  # SQL
    order: str | None = None  # SQL; with it, what counts once stands on the last row
    is_mean: bool = False  # over what counts, and not over the rows


def recounted(mapped: Mapping, written: Config, ways: dict[str, Way]) -> Config:
    """Adds a recount of each of these metrics, and moves the log to a view that holds them."""
    config, log = mapped.config, mapped.log
    metrics = dict(config.metrics)
    for name, way in ways.items():
        label = unused_name(f"{name} {WORDS[way.how]}", [*metrics, *log.types])
        column, share = identifier(label), identifier(f"__share of {label}")
        # The two differ by any costs.
        gross, net = (log.bind(each.metrics[name].column, "").number for each in (written, config))
        log.derive("recounted", way=way, gross=gross, net=net, label=column, share=share)
        per = share if way.is_mean else config.metrics[name].per
        metrics[label] = recount_of(config, name, way.how, column=column, per=per, bounds=None)
    log.is_ordered = False
    return config.model_copy(update={"metrics": metrics})
