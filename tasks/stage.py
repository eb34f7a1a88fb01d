"""What every stage has in common."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.utilities.annotations import opaque

P = ParamSpec("P")
R = TypeVar("R")


def stage(function: Callable[P, R]) -> Task[P, R]:
    # Prefect would otherwise hash every argument, and may be set to store every result.
    name = function.__name__.replace("_", " ")
    return task(name=name, cache_policy=NO_CACHE, persist_result=False)(function)


def sealed(argument: R) -> R:
    """Keeps Prefect from searching every number of a large argument for futures."""
    return cast(R, opaque(argument))
