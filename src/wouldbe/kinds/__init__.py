"""The kinds of log. Each brings its models, its way of scoring a chunk, and its own checks."""

from wouldbe.kinds.bandit.kind import Bandit
from wouldbe.kinds.base import Kind
from wouldbe.kinds.continuous.kind import Continuous
from wouldbe.kinds.episodes.kind import Episodes
from wouldbe.kinds.slates.kind import Slates
from wouldbe.logs import Log
from wouldbe.policies.support import Support

KINDS: dict[str, type[Kind]] = {
    "bandit": Bandit,
    "continuous": Continuous,
    "episodes": Episodes,
    "slates": Slates,
}


def kind_of(log: Log, support: Support) -> Kind:
    return KINDS[log.config.shape.name].of(log, support).with_support(support)
