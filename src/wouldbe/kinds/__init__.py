"""The kinds of log. Each brings its estimators, its models and its way of scoring a chunk."""

from wouldbe.config import Config
from wouldbe.kinds.bandit import Bandit
from wouldbe.kinds.base import Kind


def kind_of(config: Config) -> type[Kind]:
    return {"bandit": Bandit}[config.kind]
