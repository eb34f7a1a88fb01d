"""The columns that validation finds to tie rows together, and the hash of clusters to draws."""

import hashlib
from typing import NamedTuple

PRIME = 4_294_967_291  # the largest below 2³²
MIN_CLUSTERS = 30


class FoundCluster(NamedTuple):
    column: str
    placeholders: tuple[int, ...] = ()  # a row of each value that stands for no one, such as 0


def hash_coefficients(seed: int) -> list[int]:
    """Of a cubic modulo PRIME: Carter and Wegman's 4-wise independent hash."""
    digests = (hashlib.sha256(f"{seed} {power}".encode()).digest() for power in range(4))
    return [int.from_bytes(digest) % PRIME for digest in digests]


class Switchback(NamedTuple):
    """Marks clusters as periods that follow one another."""

    lanes: str | None  # a column, such as the city, each value of which has its own periods
