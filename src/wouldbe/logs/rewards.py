"""Joins reward events to decisions, and accounts for every event."""

from datetime import datetime

from wouldbe.config import Config
from wouldbe.config.sources import Rewards
from wouldbe.errors import ConfigError
from wouldbe.logs.relation import Relation
from wouldbe.logs.selection import Period, time_span
from wouldbe.validation.feed import feed_findings
from wouldbe.validation.judge import Finding


class Events:
    def __init__(self, relation: Relation, config: Config, settings: Rewards) -> None:
        in_order = any(c.aggregate in ("first", "last") for c in settings.columns.values())
        if (settings.window or in_order) and not settings.time:
            raise ConfigError("rewards.time: a `window`, `first` or `last` needs it.")
        self.relation, self.config, self.settings = relation, config, settings
        self.id = str(config.columns.id)
        self.time = relation.bind(settings.time, "rewards.time").time if settings.time else None

    @property
    def last(self) -> datetime | None:
        return time_span(self.relation, self.time)[1] if self.time else None

    def join(self, log: Relation, period: Period | None) -> list[Finding]:
        """Moves `log` to a view with the reward columns."""
        events, settings, columns = self.relation, self.settings, self.config.columns
        for name in settings.columns:
            if log.column(name):
                raise ConfigError(f"rewards.columns.{name}: the log has that column. Rename this.")
        decision = {
            "key": log.bind(self.id, "columns.id").text_key,
            "time": log.bind(columns.time, "columns.time").time if columns.time else None,
            "action": log.bind(columns.action, "columns.action").label,
        }
        event = {
            "key": events.bind(settings.id or self.id, "rewards.id").text_key,
            "time": self.time,
            "name": settings.event and events.bind(settings.event, "rewards.event").text_key,
            "amounts": [
                events.bind(reward.column, f"rewards.columns.{name}").number
                for name, reward in settings.columns.items()
            ],
        }
        shared = {"decision": decision, "period": period, "settings": settings}
        run = log.database.table
        fates = run("attribute", log=log.view, events=events, event=event, **shared).to_pylist()[0]
        cells = run("reward_cells", view=log.view, **shared).to_pandas()
        log.derive("rewarded", **shared)
        log.is_ordered = False
        for name in settings.columns:
            log.add_column(name, "DOUBLE")
        return [*self._account(fates), *feed_findings(cells, self.config, settings)]

    def _account(self, fates: dict[str, int]) -> list[Finding]:
        def at(fate: str) -> str:
            first = fates[f"first_{fate}"]
            where = "" if first is None else f" (the first is {self.relation.locate(first)})"
            return f"{fates[fate]:,} of {fates['events']:,} reward events{where}"

        def share(fate: str) -> float:
            return fates[fate] / max(fates["events"], 1)

        broken = (
            f"{at('broken')} lack a readable time or amount. Mend them, or give a SQL expression "
            "such as coalesce(amount, 0)."
        )
        counted = f"{fates['counted']:,} reward events count; {fates['repeated']:,} repeats do not."
        orphans = f"{at('orphan')} name no logged decision. If that is many, check `rewards.id`."
        late = f"{at('late')} came after the attribution window and do not count."
        early = f"{at('early')} precede their decision and do not count. Check both time zones."
        fan_out = (
            f"{at('copied')} share their `rewards.event` with another that differs. An upstream "
            "join has fanned out: credit each event to one decision."
            if self.settings.event
            else f"{at('copied')} look like copies of another, as after a join that fanned out. "
            "Map `rewards.event` to what tells events apart (row_number() over () if all are real)."
        )
        findings = [
            Finding("reward_events", fates["broken"], broken, counted),
            Finding("reward_orphans", share("orphan"), orphans, "Every reward has its decision."),
        ]
        if self.settings.event or any(
            c.aggregate in ("sum", "mean") for c in self.settings.columns.values()
        ):
            findings.append(
                Finding("reward_fan_out", share("copied"), fan_out, "No reward event counts twice.")
            )
        if self.time and self.config.columns.time:
            findings.append(
                Finding("early_rewards", share("early"), early, "No reward precedes its decision.")
            )
        if self.settings.window:
            findings.append(Finding("late_rewards", share("late"), late, late))
        return findings
