"""Walks forward: a retrained candidate keeps the evidence of its earlier versions.

An earlier version may be gone, as when its column is overwritten. So its evidence is the sums
that one of its looks kept, on rows that came after its training and before the next one's.
"""

from dataclasses import replace
from datetime import datetime

from wouldbe.config import Config
from wouldbe.config.registered import NEVER, in_utc
from wouldbe.decision.evidence import Evidence, PolicyEvidence
from wouldbe.inference.pooling import pooled, sums_of
from wouldbe.inference.uncertain import Uncertain
from wouldbe.result import Estimate, Look, Reason, Stint, Version
from wouldbe.util.wording import number


def stint_of(evidence: Evidence, name: str, line: str | None) -> Stint | None:
    """What later versions may keep of tonight's evidence, if it is sound and stands alone."""
    config, policy, data = evidence.config, evidence.policies[name], evidence.result.data
    assert data
    sums = {m: sums_of(policy.gains[m], policy.buckets.get(m)) for m in config.deciding_metrics}
    if not (line and data.end) or policy.undeclared_source:
        return None
    if evidence.cluster and not policy.buckets:
        return None
    if any(doubt.code not in ("low_ess", "few_events") for doubt in policy.doubts):
        return None
    if (config.rewards and not config.rewards.window) or not all(sums.values()):
        return None
    return Stint(
        line=line,
        trained_until=in_utc(config.policies[name].trained_until),
        rows=policy.rows,
        is_thin=any(doubt.code == "low_ess" for doubt in policy.doubts),
        sums={metric: each for metric, each in sums.items() if each},
    )


def walked(config: Config, look: Look, earlier: list[Look]) -> Look:
    """Tonight's look with the rows of earlier versions added, if there are any to add."""
    if not (look.stint and (carried := _carried(look, look.stint, earlier))):
        return look
    versions = [
        Version(
            setup=each.setup,
            trained_until=stint.trained_until,
            end=each.extent.end,
            rows=stint.rows,
            gain=stint.sums[config.primary][0][0],
            sums=stint.sums,
        )
        for each, stint in (*carried, (look, look.stint))
    ]
    rows = sum(version.rows for version in versions)
    se = _line_gains(versions)[config.primary].point.se
    update = {"versions": versions, "rows": rows, "information": rows, "se": se}
    return look.model_copy(update=update)


def with_lines(evidence: Evidence, looks: dict[str, Look]) -> Evidence:
    """The evidence that verdicts rest on. Paired differences are known only for single versions."""
    lines = {name: _as_line(evidence, name, look) for name, look in looks.items() if look.versions}
    pairs = [c for c in evidence.result.comparisons if not {c.policy, c.against} & lines.keys()]
    result = evidence.result.model_copy(update={"comparisons": pairs})
    return replace(evidence, policies=evidence.policies | lines, result=result)


def _as_line(evidence: Evidence, name: str, look: Look) -> PolicyEvidence:
    """The evidence on the retrained line. The gates and limits stay those of its newest version."""
    config, policy, gains = evidence.config, evidence.policies[name], _line_gains(look.versions)
    metrics, doubts = dict(policy.metrics), list(policy.doubts)
    tail = config.decision.tail
    for metric, gain in gains.items():
        spec, (low, high) = config.metrics[metric], gain.interval(tail)
        update = {
            "gain": Estimate(estimate=gain.estimate, se=gain.point.se, low=low, high=high),
            "relative_gain": Estimate(reason="The gain is that of a retrained line."),
            "true_gain": None,
        }
        metrics[metric] = metrics[metric].model_copy(update=update)
        needed = config.decision.min_gain if metric == config.primary else -(spec.guardrail or 0)
        worst, best = sorted(spec.sign * end for end in policy.gains[metric].interval(tail))
        # Earlier versions do not vouch for one that is shown to be worse than they were.
        if (line := spec.sign * gain.estimate) > max(best, needed) and worst <= needed:
            message = (
                f"Its newest version improves '{metric}' by at most {number(best)}, short of the "
                f"{number(line)} of all its versions together."
            )
            doubts.append(Reason(code="newest_version_worse", message=message))
    message = (
        f"The gain and the verdict are about the retrained line of {len(look.versions)} versions, "
        "each judged on rows that it had not seen. They do not single out the newest."
    )
    return replace(
        policy,
        rows=look.rows,
        gains=policy.gains | gains,
        metrics=metrics,
        doubts=doubts,
        notes=[*policy.notes, Reason(code="retrained", message=message)],
    )


def _line_gains(versions: list[Version]) -> dict[str, Uncertain]:
    rows = [version.rows for version in versions]
    return {m: pooled([version.sums[m] for version in versions], rows) for m in versions[-1].sums}


def _carried(look: Look, own: Stint, earlier: list[Look]) -> list[tuple[Look, Stint]]:
    """Oldest first, each version's fullest look that ended before the next version began."""
    start = _moment(look.extent.start)
    usable = [
        (each, stint)
        for each in earlier
        if (stint := each.stint) and stint.line == own.line and not stint.is_thin
        # Under a rolling window, a version counts until its first row leaves.
        if max(stint.trained_until or NEVER, _moment(each.extent.start)) >= start
    ]
    usable.sort(key=lambda pair: (pair[1].trained_until or NEVER, _moment(pair[0].extent.end)))
    carried, cut = [], own.trained_until or NEVER
    for each, stint in reversed(usable):
        if (stint.trained_until or NEVER) < _moment(each.extent.end) <= cut:
            carried.append((each, stint))
            cut = stint.trained_until or NEVER
    return carried[::-1]


def _moment(text: str | None) -> datetime:
    return datetime.fromisoformat(text) if text else NEVER
