"""Each candidate's bar tonight, given its earlier looks. docs/nightly.md derives the guarantee."""

import json
import math
from itertools import pairwise

from wouldbe.config import Config
from wouldbe.config.registered import Registered, in_utc
from wouldbe.decision import spending
from wouldbe.decision.evidence import Evidence
from wouldbe.decision.questions import Past, Questions, extent_of, is_same, looks_at
from wouldbe.decision.retraining import stint_of, walked
from wouldbe.decision.traffic import Traffic
from wouldbe.inference.multiplicity import tail_for_each, verdict_tail
from wouldbe.inference.sequential import next_tail
from wouldbe.result import Extent, Look
from wouldbe.util.names import digest

LEAST_NEWS = 0.01  # rewards that changed on the same rows count as this share of new rows
LEAST_ERROR = 1e-15  # below this, rounding would leave no bar at all


def take_looks(evidence: Evidence, questions: Questions, past: Past = ()) -> dict[str, Look]:
    """Tonight's look at each candidate that can be launched or rejected."""
    config, result, names = evidence.config, evidence.result, evidence.contenders
    assert result.data
    assert result.rows is not None
    extent = extent_of(result.rows, result.data, result.metrics[config.primary].logged.estimate)
    extent.metric = _digest(config.metrics[config.primary].model_dump(), config.gamma)
    single, looks = single_look_tail(evidence), {}
    for name in names:
        policy, spec = evidence.policies[name], config.policies[name]
        # A version with no later rows yet cannot launch, so its look is no part of its line's.
        is_waiting = isinstance(spec, Registered) and not spec.trained_until
        share = 0 if is_waiting else spending.FIRST_SHARE
        first = Look(
            number=1,
            share=share,
            spent=share,
            tail=single,
            questions=[] if is_waiting else questions.get(name, []),
            extent=extent,
            setup=_setup(config, name),
            rows=policy.rows,
            se=policy.gains[config.primary].point.se,
            information=policy.rows,
            model=spec.mlflow,
            trained_until=in_utc(spec.trained_until),
            stint=stint_of(evidence, name, _line(config, name, evidence.cluster)),
        )
        earlier = [] if is_waiting else looks_at(first.questions, past)
        first = walked(config, first, earlier)
        looks[name] = following(config, earlier, first, policy.traffic, len(names))
    return looks


def single_look_tail(evidence: Evidence) -> float:
    tail = verdict_tail(evidence.config.decision.confidence, candidates=1)
    return tail_for_each(tail, evidence.covariance(evidence.contenders))


def following(
    config: Config, earlier: list[Look], first: Look, traffic: Traffic, candidates: int
) -> Look:
    """What `first` becomes when these looks came before it."""
    if not earlier:
        return first
    same = next((k for k, e in enumerate(earlier) if is_same(e.extent, first.extent)), None)
    if same is None:
        look = _charged(config, earlier, first, traffic)
    else:  # a rerun spends nothing, and faces the bar of its own night
        kept = {"number", "share", "spent", "information", "growth"}
        look = first.model_copy(update=earlier[same].model_dump(include=kept))
        earlier = earlier[:same]
    if not earlier and look.share >= spending.FIRST_SHARE:
        return look
    error = max((1 - config.decision.confidence) * look.share / candidates, LEAST_ERROR)
    tail = next_tail(*_chain(earlier, look, traffic), error)
    return look.model_copy(update={"tail": min(tail, first.tail or tail)})


def _charged(config: Config, earlier: list[Look], first: Look, traffic: Traffic) -> Look:
    last, newest = max(earlier, key=lambda look: look.spent), max(earlier, key=_recency)
    if first.extent.end and newest.extent.end:
        news = first.rows * (1 - _overlap(newest, first, traffic) ** 2)
    else:
        news = first.rows - last.rows if first.rows > last.rows else first.rows
    news = news if news >= 0.5 else LEAST_NEWS * max(first.rows, 1)
    known = last.information or max(first.rows, 1)
    growth = last.growth * (1 + news / known)
    before, now = (spending.day_reached(config, look.extent.end) for look in (newest, first))
    share = (1 - last.spent) * spending.share_of_rest(config, (last.growth, growth), (before, now))
    update = {
        "number": max(look.number for look in earlier) + 1,
        "share": share,
        "spent": last.spent + share,
        "information": known + news,
        "growth": growth,
    }
    return first.model_copy(update=update)


def _chain(earlier: list[Look], look: Look, traffic: Traffic) -> tuple[list[float], list[float]]:
    """The tails of the earlier looks that tonight's bar may count on, and their correlations.

    Leaving a look out only raises the bar. Those of a growing log are a Markov chain, so all
    count. Those of a rolling window are not, so only the newest does.
    """
    if look.versions:
        return _chain_of_versions(earlier, look, traffic)
    alike = [e for e in earlier if e.setup and e.setup == look.setup and e.tail and not e.versions]
    if not (alike and look.extent.end):
        return [], []
    nested = {e.number: e for e in reversed(alike) if _is_within(e.extent, look.extent)}
    if not nested:
        newest = max(alike, key=_recency)
        return [newest.tail or 0], [_overlap(newest, look, traffic)]
    chain = sorted(nested.values(), key=_recency)
    return [e.tail or 0 for e in chain], [_nested(*pair) for pair in pairwise([*chain, look])]


def _chain_of_versions(
    earlier: list[Look], look: Look, traffic: Traffic
) -> tuple[list[float], list[float]]:
    """As `_chain`, where a look extends another if it has all its rows under the same versions."""
    alike, chain = sorted((e for e in earlier if e.tail), key=_recency), [look]
    for each in reversed(alike):
        if each.number != chain[0].number and _common_rows(each, chain[0]) == each.rows:
            chain.insert(0, each)
    if alike and alike[-1] is not chain[max(len(chain) - 2, 0)]:  # it has rows that tonight lacks
        return [alike[-1].tail or 0], [_overlap(alike[-1], look, traffic)]
    return [e.tail or 0 for e in chain[:-1]], [_nested(*pair) for pair in pairwise(chain)]


def _common_rows(one: Look, other: Look) -> int:
    """The rows that both looks judge under the same version."""
    first, second = (
        {v.setup: v.rows for v in look.versions} or {look.setup: look.rows} for look in (one, other)
    )
    return sum(min(rows, second.get(setup, 0)) for setup, rows in first.items() if setup)


def _nested(part: Look, whole: Look) -> float:
    """The correlation of a gain with that on more rows: lower if the new rows are the noisier."""
    if not (part.se and whole.se and part.rows <= whole.rows):
        return 0.0
    share = part.rows / whole.rows
    return min(math.sqrt(share), share * part.se / whole.se)


def _overlap(other: Look, look: Look, traffic: Traffic) -> float:
    """The correlation of two means of like rows, from the number that both hold."""
    then, now = other.extent, look.extent
    shared = min(other.rows, look.rows)
    if look.versions:
        shared = _common_rows(other, look)
    elif then.start != now.start or other.setup != look.setup:
        start = then.start if (then.start or "") > (now.start or "") else None
        end = then.end if (then.end or "") < (now.end or "") else None
        shared = min(shared, traffic.between(start, end))
    return shared / math.sqrt(max(other.rows * look.rows, 1))


def _is_within(part: Extent, whole: Extent) -> bool:
    return part.start == whole.start and (part.end or "") <= (whole.end or "")


def _recency(look: Look) -> tuple[str, int, int]:
    return look.extent.end or "", look.extent.rows, look.number


def _line(config: Config, name: str, cluster: str | None) -> str | None:
    """Equal for the versions of a candidate whose gains can be averaged."""
    shared = _setup(config, config.baseline)
    if config.policies[name].learner or not shared:
        return None
    metrics = {
        m: config.metrics[m].model_dump(exclude={"guardrail"}) for m in config.deciding_metrics
    }
    return _digest(shared, metrics, cluster)


def _setup(config: Config, name: str) -> str | None:
    """Equal for two looks that give a row the same score, but for the refitting of models."""
    policies = [config.policies[n] for n in (name, config.baseline) if n in config.policies]
    if any(policy.learner for policy in policies):  # it is another policy every night
        return None
    models = [m if isinstance(m, str | int) else type(m).__name__ for _, m in config.models]
    return _digest(
        [policy.model_dump(exclude_defaults=True, exclude={"held_out"}) for policy in policies],
        config.metrics[config.primary].model_dump(exclude_defaults=True),
        config.columns.model_dump(exclude_defaults=True),
        [config.gamma, config.markov, config.propensities, config.seed, *models],
    )


def _digest(*settings: object) -> str:
    return digest(json.dumps(settings, sort_keys=True, default=str))
