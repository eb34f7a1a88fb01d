"""The kinds of log. Each brings its estimators, its models and its way of scoring a chunk."""

from wouldbe.kinds.bandit import Bandit
from wouldbe.kinds.base import Kind
from wouldbe.kinds.catalogue import Catalogue
from wouldbe.kinds.continuous import Continuous
from wouldbe.kinds.episodes import Episodes
from wouldbe.kinds.slates import Slates
from wouldbe.kinds.sparse import MANY_ACTIONS, Sparse
from wouldbe.logs import Log
from wouldbe.policies.support import Support


def kind_for(log: Log, support: Support) -> Kind:
    kind = _class_for(log)(log.config, log.actions, log.rows, support)
    kind.read(log)
    return kind


def _class_for(log: Log) -> type[Kind]:
    has_many = len(log.actions) > MANY_ACTIONS
    if log.config.kind == "bandit" and (has_many or log.config.catalogue):
        return Sparse if has_many and Sparse.suits(log) else Catalogue
    kinds = {"bandit": Bandit, "continuous": Continuous, "episodes": Episodes, "slates": Slates}
    return kinds[log.config.kind]
