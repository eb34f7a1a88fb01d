"""The kinds of log. Each brings its estimators, its models and its way of scoring a chunk."""

from wouldbe.kinds.bandit import Bandit
from wouldbe.kinds.base import Kind
from wouldbe.logs import Log
from wouldbe.support import Support


def kind_for(log: Log, support: Support) -> Kind:
    kind = _class_for(log)(log.config, log.actions, log.rows, support)
    kind.read(log)
    return kind


def _class_for(log: Log) -> type[Kind]:
    return {"bandit": Bandit}[log.config.kind]
