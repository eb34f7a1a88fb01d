"""What keys require of one another."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from wouldbe.config.kind_rules import kind_problems
from wouldbe.config.problems import Place, Problem, quoted, suggestion
from wouldbe.config.schema import LOGGER, Config, Policy
from wouldbe.config.shapes import SHAPES
from wouldbe.config.trial_rules import trial_problems

MAX_POLICIES = 200
COMPANIONS = {
    "episode": "step",
    "step": "episode",
    "truncated": "episode",
    "slate": "position",
    "position": "slate",
}
PATTERNS = ("logging_probs", "predictions", "truth", "eligible")
PROPENSITIES = ("propensity", "logging_probs", "density", "marginal_propensity")
LOSS = "cost|loss|churn(ed)?|cancell?ed|unsubscribed|refund(ed|s)?"
# These could as well be features, so `init` does not take them for outcomes.
HARM = (
    "bounced?|cancell?(ation)?|charge_?(back|off)|complaint|cp[ac]|crash|default(ed)?|delay"
    "|delinquen(t|cy)|error|failure|fraud|late|latency|opt_?out|return_rate|timeout|unsubscribe"
    "|wait|(delivery|handling|load|response)_(time|minutes|seconds)"
)

Problems = Iterator[Problem]


def broken_rules(config: Config) -> list[Problem]:
    of_columns = (_action, _propensities, trial_problems, _kind, _sources, _patterns, _leaks)
    of_question = (
        _lists,
        _labels,
        _bounds,
        _total,
        _goals,
        _budget,
        _estimators,
        _candidates,
        kind_problems,
    )
    problems = [problem for rule in (*of_columns, *of_question) for problem in rule(config)]
    for name, policy in config.policies.items():
        problems += (
            Problem(("policies", name, key), message) for key, message in _policy(policy, config)
        )
    return problems


def _total(config: Config) -> Problems:
    for name, metric in config.metrics.items():
        if metric.total and metric.per:
            yield Problem(("metrics", name, "total"), "is for a metric without `per`.")


def _goals(config: Config) -> Problems:
    """No log can show that less is better, and the default would launch whatever adds to a loss."""
    pattern = rf"(is_|has_|was_)?({LOSS}|{HARM})(e?s)?(_rate|_time|_minutes|_ms|_\d+d)?"
    for name in config.deciding_metrics:
        metric = config.metrics[name]
        is_loss = any(re.fullmatch(pattern, text, re.IGNORECASE) for text in (name, metric.column))
        if is_loss and "goal" not in metric.model_fields_set:
            message = "missing. Give `min` if less of it is better, as its name suggests, or `max`."
            yield Problem(("metrics", name, "goal"), message)


def _action(config: Config) -> Problems:
    columns = config.columns
    if columns.action or columns.arm:
        return
    needs_ids = (
        any(not (config.is_logger(n) or p.prob) or p.epsilon for n, p in config.policies.items())
        or any(metric.cost for metric in config.metrics.values())
        or any((config.has_tables, config.actions, config.capacity, config.catalogue, config.arms))
    )
    is_plain = config.shape.is_one_choice and config.propensities == "logged"
    if needs_ids or not is_plain:
        message = "missing, and required, but for one-step logs in which every candidate is `prob`"
        yield Problem(("columns", "action"), f"{message} and no setting goes by action.")


def _propensities(config: Config) -> Problems:
    columns = config.columns
    is_given = config.arms or columns.arm or any(getattr(columns, key) for key in PROPENSITIES)
    if config.propensities == "logged" and not is_given:
        yield Problem(
            ("columns", "propensity"),
            "missing. Name the column that holds the probability of the logged action, or give"
            " logging_probs. For an A/B test, give its planned shares as `arms`, or `arms: equal`."
            " If nothing was randomised, set `propensities: estimated`; the best verdict is then"
            " pilot.",
        )
    if config.propensity_of is not None and not (columns.propensity and columns.action):
        yield Problem(("propensity_of",), "needs columns.propensity and columns.action.")
    if columns.density and (columns.propensity or columns.logging_probs):
        message = "stands in place of propensity and logging_probs. Keep it or them."
        yield Problem(("columns", "density"), message)


def _kind(config: Config) -> Problems:
    columns = config.columns
    for key, companion in COMPANIONS.items():
        if getattr(columns, key) and not getattr(columns, companion):
            yield Problem(("columns", key), f"needs columns.{companion} too.")
    kinds = [key for key in (s.marked_by for s in SHAPES) if key and getattr(columns, key)]
    for key in kinds[1:]:
        message = f"cannot go with columns.{kinds[0]}: a log is of one kind."
        yield Problem(("columns", key), message)
    for key, given in (("gamma", config.gamma != 1), ("markov", config.markov)):
        if given and not columns.episode:
            yield Problem((key,), "is for episodes. Give columns.episode and step, or remove it.")


def _sources(config: Config) -> Problems:
    columns, rewards = config.columns, config.rewards
    needs = {
        ("window",): (config.window, ["time"]),
        ("decision", "by"): (config.decision.by, ["time"]),
        ("logging_file",): (config.logging_file, ["id", "logging_probs"]),
        ("rewards",): (rewards and not rewards.by, ["id"]),
        ("rewards", "by"): (rewards and rewards.by, ["time"]),
        ("rewards", "window"): (rewards and rewards.window, ["time"]),
    }
    for place, (given, keys) in needs.items():
        for key in keys:
            if given and not getattr(columns, key):
                other = ", or `by` for events that name only a user" * (place == ("rewards",))
                yield Problem(place, f"needs columns.{key} too{other}.")
    if rewards and rewards.by and not rewards.time:
        yield Problem(("rewards", "by"), "needs rewards.time too.")


def _patterns(config: Config) -> Problems:
    patterns: dict[Place, str | None] = {
        **{("columns", key): getattr(config.columns, key) for key in PATTERNS},
        **{
            ("policies", name, "probs"): p.probs
            for name, p in config.policies.items()
            if not p.file
        },
    }
    if config.logging_file:  # like a policy's file, it can be long: a row for each action
        del patterns["columns", "logging_probs"]
    for place, pattern in patterns.items():
        if pattern is not None and "{action}" not in pattern:
            message = 'names a column for each action, so it needs {action}, as in "p_{action}".'
            yield Problem(place, message)


def _leaks(config: Config) -> Problems:
    """A model that is shown the action or the outcome gives confident nonsense."""
    columns = config.columns
    roles = {
        pattern.replace("{action}", action): role
        for pattern, role in ((columns.logging_probs, "a propensity"), (columns.truth, "the truth"))
        for action in config.actions or []
        if pattern
    }
    roles |= {getattr(columns, key): "a propensity" for key in PROPENSITIES}
    roles |= {metric.column: "an outcome" for metric in config.metrics.values()}
    roles |= dict.fromkeys(config.rewards.columns if config.rewards else (), "an outcome")
    roles |= {columns.arm or "": "the arm", columns.action: "the action"}
    roles = {name.strip().casefold(): role for name, role in roles.items() if name}
    lists = {("columns", "features"): columns.features, ("segments",): config.segments}
    for place, names in lists.items():
        for index, name in enumerate(names):
            if role := roles.get(name.strip().casefold()):
                message = f"{quoted(name)} is {role}. List only what was known before the decision."
                yield Problem((*place, index), message)


def _lists(config: Config) -> Problems:
    lists: dict[Place, Iterable[str]] = {
        ("actions",): config.actions or [],
        ("columns", "features"): config.columns.features,
        ("segments",): config.segments,
    }
    for place, names in lists.items():
        for name in (name for name, count in Counter(names).items() if count > 1):
            yield Problem(place, f"{quoted(name)} is listed more than once.")
    for key in ("actions", "estimators"):
        if getattr(config, key) == []:
            yield Problem((key,), "is empty. List some, or remove the key to have them all.")


def _labels(config: Config) -> Problems:
    labels: dict[Place, str | None] = {
        **{("policies", name, "always"): policy.always for name, policy in config.policies.items()},
        **config.fallback_labels,
        **{("capacity", label): label for label in config.capacity},
    }
    for name, metric in config.metrics.items():
        labels |= {("metrics", name, "cost", label): label for label in metric.cost}
    for place, label in labels.items():
        if config.actions and label is not None and label not in config.actions:
            advice = suggestion(label, config.actions)
            yield Problem(place, f"{quoted(label)} is not among `actions`. {advice}")


def _bounds(config: Config) -> Problems:
    for name, metric in config.metrics.items():
        if metric.bounds and metric.bounds[0] >= metric.bounds[1]:
            message = "must give the least value and then a greater one, as in [0, 1]."
            yield Problem(("metrics", name, "bounds"), message)


def _budget(config: Config) -> Problems:
    if config.budget is not None and not config.metrics[config.primary].cost:
        message = f"needs metrics.{config.primary}.cost, to say what each action spends."
        yield Problem(("budget",), message)


def _estimators(config: Config) -> Problems:
    listed = [] if config.estimators == "all" else config.estimators
    names: dict[Place, str] = {
        **{("estimators", index): name for index, name in enumerate(listed)},
        **{("thresholds", name): name for name in config.thresholds},
    }
    if not names:
        return
    from wouldbe.estimators.registry import ESTIMATORS  # other configs need not wait for NumPy

    known = ESTIMATORS[config.shape.name]
    for place, name in names.items():
        if name not in known:
            message = f"{quoted(name)} is not an estimator for {config.shape.description}."
            yield Problem(place, f"{message} {suggestion(name, known)}")
        elif place[0] == "thresholds" and (
            fault := known[name].threshold_fault(config.thresholds[name])
        ):
            yield Problem(place, fault)


def _candidates(config: Config) -> Problems:
    policies = config.policies
    if len(policies) > MAX_POLICIES:
        message = f"there are {len(policies):,}, and the limit is {MAX_POLICIES}."
        yield Problem(("policies",), f"{message} Screen them on other logs first.")
    if config.baseline not in (LOGGER, *policies):
        advice = suggestion(config.baseline, [LOGGER, *policies])
        yield Problem(("baseline",), f"{quoted(config.baseline)} is not a policy. {advice}")
    if LOGGER in policies and not config.is_logger(LOGGER):
        message = "this name is kept for the logger itself, {logging: true}. Choose another."
        yield Problem(("policies", LOGGER), message)
    others = len(config.candidates)
    if config.columns.episode and config.columns.predictions and others != 1:
        yield Problem(
            ("columns", "predictions"),
            f"for episodes these are the Q values of one candidate, but there are {others}"
            " besides the logger. Keep one, or remove this key to have them fitted.",
        )


def _policy(policy: Policy, config: Config) -> Iterator[tuple[str, str]]:
    columns, kind = config.columns, config.shape.description
    if policy.file and not columns.id:
        yield "file", "is joined to the log by id, so it needs columns.id."
    if policy.file and policy.form not in ("column", "probs", "prob"):
        yield "file", "needs `column`, `probs` or `prob`, to say what to read from it."
    if policy.trained_until and not columns.time:
        yield "trained_until", "needs columns.time, to tell which rows came later."
    if policy.trained_until and policy.trained_until.year < 1980:  # 20260131, read as seconds
        yield "trained_until", "must be a date or time, such as 2026-01-31."
    if policy.logging and policy.epsilon and not columns.logging_probs:
        yield "epsilon", "on the logger needs its whole distribution, columns.logging_probs."
    if policy.depth and policy.learn != "tree":
        yield "depth", "is for `learn: tree`."
    for key in ("treat", "otherwise"):
        if policy.score and getattr(policy, key) is None:
            yield "score", f"needs `{key}` too: it takes `treat` above a cut-off, else `otherwise`."
    if policy.treat is not None and not policy.score:
        yield "treat", "is for `score`."
    if policy.score and policy.treat and policy.otherwise in (LOGGER, policy.treat):
        yield "otherwise", "must be an action, other than `treat`, for the rows below the cut-off."
    if policy.score and config.metrics[config.primary].per:
        yield "score", "needs a primary metric without `per`. A ratio can be a guardrail."
    if (
        policy.learn
        and policy.otherwise is not None
        and (policy.learn != "tree" or policy.otherwise == LOGGER)
    ):
        message = (
            "can only name an action, for a tree. A learned policy stays where the logger went."
        )
        yield "otherwise", message
    if policy.falls_back and not config.shape.can_fall_back:
        yield "otherwise", f"is for discrete actions in one step or episodes, not {kind}."
    elif policy.falls_back and policy.prob:
        yield "otherwise", "needs the policy's probability of every action. Give `probs`."
    if policy.learner and not config.shape.is_one_choice:
        yield policy.form, f"is for one-step logs with discrete actions, not {kind}."
    if policy.marginal_prob and not columns.slate:
        yield "marginal_prob", "is for slates. Give columns.slate and position, or remove it."
