"""Notices repeated users in a log that declares no cluster, and hashes clusters to draws."""

import hashlib
import re

from wouldbe.config import Config
from wouldbe.logs.parts import column_key
from wouldbe.logs.relation import Relation

PRIME = 4_294_967_291  # the largest below 2³²
MIN_CLUSTERS = 30
MIN_REPEAT_SHARE = 0.01
_WHO = (
    "user|account|customer|visitor|session|member|client|device|patient|subscriber|player"
    "|household|shopper|person|student|buyer|cookie"
)
USER_LIKE = re.compile(rf"({_WHO}|uid)|(.*[_.-])?({_WHO})[_.-]?(id|key|uuid|guid|hash|number|no)")


def undeclared_cluster(log: Relation, config: Config, unit: str) -> str | None:
    """The coarsest user-like column whose values recur across units (SQL for their key)."""
    sizes = {}
    for name in log.types:
        if USER_LIKE.fullmatch(column_key(name)) and name != config.columns.action:
            cluster = log.bind(name, "columns.cluster").key
            values = {"view": log.view, "cluster": cluster, "unit": unit}
            [(clusters, units, pairs)] = log.database.run("cluster_sizes", **values)
            if pairs == units and MIN_CLUSTERS <= clusters <= units * (1 - MIN_REPEAT_SHARE):
                sizes[name] = clusters
    return min(sorted(sizes), key=sizes.__getitem__, default=None)


def hash_coefficients(seed: int) -> list[int]:
    """Of a cubic modulo PRIME: Carter and Wegman's 4-wise independent hash."""
    digests = (hashlib.sha256(f"{seed} {power}".encode()).digest() for power in range(4))
    return [int.from_bytes(digest) % PRIME for digest in digests]
