"""What catalogues, slates and continuous actions require of the other keys."""

from collections.abc import Iterator

from wouldbe.config.problems import Place, Problem
from wouldbe.config.schema import Config

NUMERIC_FORMS = ("logging", "always", "sql", "column", "prob", "python", "mlflow")


def kind_problems(config: Config) -> Iterator[Problem]:
    yield from _catalogue(config)
    if config.columns.slate:
        yield from _slates(config)
    elif config.reward_depends_on:
        message = "is for slates. Give columns.slate and position, or remove it."
        yield Problem(("reward_depends_on",), message)
    if config.columns.density:
        yield from _continuous(config)
    elif config.bandwidth:
        message = "is for a continuous action. Give columns.density, or remove it."
        yield Problem(("bandwidth",), message)


def _catalogue(config: Config) -> Iterator[Problem]:
    catalogue = config.catalogue
    has_embedding = bool(catalogue and catalogue.embedding)
    if catalogue and (config.columns.episode or config.columns.density):
        yield Problem(("catalogue",), "is for one-step logs with discrete actions, and slates.")
    if catalogue and not (catalogue.features or catalogue.embedding):
        yield Problem(("catalogue",), "needs `features`, `embedding` or both, to say what to read.")
    if catalogue and catalogue.categories and not has_embedding:
        yield Problem(("catalogue", "categories"), "needs catalogue.embedding too.")
    if config.shape.is_one_choice and "mips" in config.estimators and not has_embedding:
        yield Problem(("estimators",), "mips needs catalogue.embedding, to group the actions.")
    if config.columns.marginal_propensity and not (config.columns.slate or has_embedding):
        message = "needs columns.slate too, or catalogue.embedding."
        yield Problem(("columns", "marginal_propensity"), message)
    if config.shape.is_one_choice and config.propensities == "logged" and _is_marginal_only(config):
        message = "missing. marginal_propensity is the category's; the action's is needed too."
        yield Problem(("columns", "propensity"), message)


def _slates(config: Config) -> Iterator[Problem]:
    columns, depends = config.columns, config.reward_depends_on
    if config.propensities == "estimated":
        yield Problem(("propensities",), "cannot be estimated for slates. Log them.")
    if depends == "item" and not columns.marginal_propensity:
        yield Problem(("reward_depends_on",), "`item` needs columns.marginal_propensity.")
    if depends in ("above", "slate") and _is_marginal_only(config):
        yield Problem(("reward_depends_on",), f"`{depends}` needs columns.propensity.")
    by_item = depends == "item" or _is_marginal_only(config)
    for name, policy in config.policies.items():
        is_fixed = policy.form in ("always", "sql", "column", "logging")
        if policy.marginal_prob and is_fixed:
            message = f"follows from `{policy.form}`. Remove it."
            yield Problem(("policies", name, "marginal_prob"), message)
        elif by_item and policy.form in ("prob", "probs") and not policy.marginal_prob:
            message = "missing. This log is judged item by item, which needs it."
            yield Problem(("policies", name, "marginal_prob"), message)


def _continuous(config: Config) -> Iterator[Problem]:
    given: dict[Place, object] = {
        ("actions",): config.actions,
        ("capacity",): config.capacity,
        **{
            ("columns", k): getattr(config.columns, k) for k in ("eligible", "predictions", "truth")
        },
        **{("metrics", name, "cost"): metric.cost for name, metric in config.metrics.items()},
        **{("policies", name, "epsilon"): each.epsilon for name, each in config.policies.items()},
    }
    for place in filter(given.get, given):
        yield Problem(place, "needs a list of actions, and columns.density makes them continuous.")
    if config.propensities == "estimated":
        yield Problem(("propensities",), "cannot be estimated for a continuous action.")
    for name, policy in config.policies.items():
        if policy.form in ("uniform", "probs"):
            message = f"is for discrete actions. Use one of {', '.join(NUMERIC_FORMS)}."
            yield Problem(("policies", name, policy.form), message)
        if policy.always is not None and not _is_number(policy.always):
            message = "must be a number such as 9.5, since the action is continuous."
            yield Problem(("policies", name, "always"), message)


def _is_marginal_only(config: Config) -> bool:
    columns = config.columns
    return bool(columns.marginal_propensity) and not (columns.propensity or columns.logging_probs)


def _is_number(text: str) -> bool:
    try:
        return abs(float(text)) < float("inf")
    except ValueError:
        return False
