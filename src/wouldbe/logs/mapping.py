"""Binds the config's columns to the log, as one view of numbers and codes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from wouldbe.config import Config, Policy
from wouldbe.config.problems import quoted, suggestion
from wouldbe.errors import ConfigError
from wouldbe.logs.actions import Tally, check_named_actions, count_actions, find_actions, tally
from wouldbe.logs.clusters import PRIME, FoundCluster, hash_coefficients
from wouldbe.logs.database import identifier, literal, render
from wouldbe.logs.labels import Labels, Vocabulary, fold
from wouldbe.logs.parts import CATALOGUE, LOGGING_FILE, policy_file
from wouldbe.logs.relation import Expression, Relation
from wouldbe.logs.tables import ACTION, CHANCES, MAX_WIDE, LongTable, Table, WideTable, bind_cell

NUMBERS = ("marginal_propensity", "weight", "truncated")
TABLES = ("eligible", "predictions", "truth")
BOOLEAN_WORDS = {"true", "false", "y", "n", "t", "f"}
GAP = "(missing)"
THE_CHOICE = "'(no id)'"  # SQL for the action of a log whose candidates have no ids
OFFERS = {"p_{action}": "chance", "can_{action}": "1.0"}  # what `chances` holds of each
CODE_FORMS = ("python", "mlflow")


@dataclass
class Join:
    """Columns taken from another file, by decision id."""

    relation: Relation
    key: str
    columns: dict[str, str] = field(default_factory=dict)
    is_long: bool = False


@dataclass(frozen=True)
class Origin:
    text: str  # as the config wrote it
    value: Expression
    relation: Relation


class Mapping:
    """Makes the view `self.view`, whose columns are named for their part in a chunk."""

    def __init__(
        self,
        config: Config,
        log: Relation,
        sides: dict[str, Relation],
        found: FoundCluster | None = None,
    ) -> None:
        self.config, self.log, self._sides = config, log, sides
        self.view = f"{log.view}_coded"
        self.columns: dict[str, str] = {}  # SQL for each
        self.origins: dict[str, Origin] = {}
        self.labels: dict[str, Labels] = {}
        self.tables: dict[str, Table] = {}
        self.joins: dict[str, Join] = {}
        self.actions: list[str] = []
        self.action_counts: dict[str, int] = {}
        self.cluster = config.columns.cluster
        self.outcomes = _numbered("outcome", config.outcomes)  # each name's column in the view
        self.features = _numbered("feature", config.columns.features)
        self.segments = _numbered("segment", config.segments)
        self.choices = _numbered("choice", config.policies)
        self.own = _numbered("own", log.types if _has_code(config) else [])
        self._errors: list[str] = []
        self._text: dict[str, str] = {}  # columns of labels, and what those are

        with self._noting_errors():
            self._map_action()
        self._map_columns()
        self._map_logger()
        for name, policy in config.policies.items():
            with self._noting_errors():
                self._map_policy(name, policy)
        if self._errors:
            raise ConfigError("\n".join(dict.fromkeys(self._errors)))
        self._create_views(self._choose_cluster(found))
        chosen = (self.labels[each] for each in self.choices.values() if each in self.labels)
        check_named_actions(config, self.actions, (n for each in chosen for n in each.names))

    @property
    def is_by_arm(self) -> bool:
        """Whether the actions are a trial's arms, whose shares are the logging policy."""
        return bool(self.config.arms) and not self.config.columns.arm

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            self._errors.append(str(error))

    def _add(self, column: str, text: str | None, setting: str, use: str, side: str = "") -> None:
        """`use` is a property of Expression, or the kind of label that the column holds."""
        if text is None:
            return
        with self._noting_errors():
            relation = self._sides[side] if side else self.log
            value = relation.bind(text, setting)
            self.origins[column] = Origin(text, value, relation)
            if use == "key":
                relation.check_key(value, text)
            if use == "categories" and value.type in ("TIMESTAMP", "DATE"):
                sql = f"epoch({value.sql}) / 86400"
            elif use == "categories" and value.is_numeric:
                sql = value.number
            elif use in ("actions", "categories", "segment values"):
                sql, self._text[column] = value.label, use
            else:
                sql = getattr(value, use)
            self._select(column, sql, side)

    def _select(self, column: str, sql: str, side: str) -> None:
        if side and side not in self.joins:
            key = self._sides[side].bind(str(self.config.columns.id), f"{side} (its id)")
            self._sides[side].check_key(key, str(self.config.columns.id))
            self.joins[side] = Join(self._sides[side], key.text_key)
        if side:
            self.joins[side].columns[column] = sql
        self.columns[column] = f"__{column}" if side else sql

    def _map_action(self) -> None:
        text, log = self.config.columns.action or THE_CHOICE, self.log
        self._add("action", text, "columns.action", "number")
        if not self.config.shape.has_discrete_actions or "action" not in self:
            return
        label = self.origins["action"].value.label
        in_shard = partial(_share_of, "__place", log.places)
        counts = tally(log.database, log.view, label, "actions", text, in_shard)
        given = {LOGGING_FILE: self.config.logging_file, CATALOGUE: self.config.catalogue}
        sides = [side for side, source in given.items() if source]
        offered = [action for side in sides for action in self._long_actions(side)[1]]
        self.actions = find_actions(self.config, counts, [*offered, *self._many_offers])
        self.labels["action"] = labels = Labels.of(counts, self.actions)
        self.action_counts = count_actions(self.actions, labels, counts)
        self.columns["action"] = labels.code(label)

    @cached_property
    def _many_offers(self) -> Tally:
        """The labels of DSJSON's `chances`, if they are too many to have a column each."""
        columns, log = self.config.columns, self.log
        is_used = OFFERS.keys() & {columns.logging_probs, columns.eligible}
        if not (is_used and log.types.get(CHANCES, "").startswith("MAP")):
            return {}
        view = render("offers", view=log.view)
        counts = tally(log.database, view, "label", "actions", CHANCES)
        return counts if len(counts) > MAX_WIDE else {}

    def _map_columns(self) -> None:
        config, columns = self.config, self.config.columns
        unit, step = config.shape.unit_key or "episode", config.shape.step_key or "step"
        for column, key, use in [
            *((key, key, "number") for key in NUMBERS),
            *(("id", "id", "key"), ("cluster", "cluster", "key"), ("time", "time", "time")),
            *(("unit", unit, "key"), ("step", step, "number")),
        ]:
            self._add(column, getattr(columns, key), f"columns.{key}", use)
        for name, column in self.outcomes.items():
            self._add(column, config.outcomes[name], f"metrics.{name}", "number")
        for name, column in self.features.items():
            self._add(column, name, "columns.features", "categories")
        for name, column in self.segments.items():
            self._add(column, name, "segments", "segment values")
        for name, column in self.own.items():  # times with many offsets go by their own clocks
            shown = name if name in self.log.zones else self.log.clocks.get(name, name)
            self.columns[column] = identifier(shown)
            if shown != name:
                self.columns[f"utc_{column}"] = identifier(name)
        for key in TABLES:
            self._add_table(key, getattr(columns, key), f"columns.{key}")

    def _map_logger(self) -> None:
        config, columns = self.config, self.config.columns
        if self.is_by_arm:
            shares = {f"logging_{k}": literal(s) for k, s in enumerate(config.shares.values())}
            self.columns |= shares
            self.tables["logging"] = WideTable(list(shares))
        elif not config.arms:  # the mixture of arms that are policies is rebuilt chunk by chunk
            key = "density" if columns.density else "propensity"
            self._add("propensity", getattr(columns, key), f"columns.{key}", "number")
            if config.propensity_of is not None and "propensity" in self and self.actions:
                self._map_chance_of(config.propensity_of)
            side = LOGGING_FILE if config.logging_file else ""
            self._add_table("logging", columns.logging_probs, "columns.logging_probs", side)

    def _map_chance_of(self, action: str) -> None:
        code, chance = Vocabulary(self.actions).index(action), self.columns["propensity"]
        if len(self.actions) != 2:
            fault = f"is for a log of two actions, and this has {len(self.actions)}."
        elif code is None:
            fault = f"{quoted(action)} is not an action. {suggestion(action, self.actions)}"
        else:
            is_drawn = f"{self.columns['action']} = {code}"
            self.columns["propensity"] = f"if({is_drawn}, {chance}, 1 - {chance})"
            return
        self._errors.append(f"propensity_of: {fault}")

    def _map_policy(self, name: str, policy: Policy) -> None:
        column, setting = self.choices[name], f"policies.{name}.{policy.form}"
        side = policy_file(name) if policy.file else ""
        use = "number" if not self.config.shape.has_discrete_actions else "actions"
        self._add(column, policy.sql or policy.column, setting, use, side)
        self._add(column, policy.prob or policy.score, setting, "number", side)
        self._add_table(column, policy.probs, setting, side)
        setting = f"policies.{name}.marginal_prob"
        self._add(f"marginal_{column}", policy.marginal_prob, setting, "number", side)

    def _add_table(self, table: str, pattern: str | None, setting: str, side: str = "") -> None:
        if pattern is None or not self.actions:
            return
        with self._noting_errors():
            if side and ACTION not in pattern:
                self._add_long_table(table, pattern, setting, side)
                return
            if not side and pattern in OFFERS and self._many_offers:
                self._add_offers(table, OFFERS[pattern])
                return
            relation = self._sides[side] if side else self.log
            cells = [f"{table}_{code}" for code in range(len(self.actions))]
            for cell, action in zip(cells, self.actions, strict=True):
                sparse = table not in ("predictions", "truth")  # a gap there means 0, or "no"
                try:
                    value = bind_cell(relation, pattern, action, setting)
                except ConfigError:
                    if table in TABLES or self.action_counts[action]:
                        raise
                    value = Expression("0", "BIGINT")  # never logged, and given no column
                filled = f"case when {value.sql} is null then 0 else {value.number} end"
                self._select(cell, filled if sparse else value.number, side)
            self.tables[table] = WideTable(cells)

    def _add_long_table(self, table: str, text: str, setting: str, side: str) -> None:
        label, counts = self._long_actions(side)
        self._select(f"{table}_codes", Labels.of(counts, self.actions).code(label), side)
        self._select(
            f"{table}_values", f"coalesce({self._sides[side].bind(text, setting).number}, -1)", side
        )
        self.joins[side].is_long = True
        self.tables[table] = LongTable(f"{table}_codes", f"{table}_values", len(self.actions))

    def _add_offers(self, table: str, value: str) -> None:
        code = Labels.of(self._many_offers, self.actions).code("label")
        codes, values = f"{table}_codes", f"{table}_values"
        self.columns[codes] = f"[{code} for label in map_keys({CHANCES})]"
        self.columns[values] = f"[{value}::double for chance in map_values({CHANCES})]"
        self.tables[table] = LongTable(codes, values, len(self.actions))

    def _long_actions(self, side: str) -> tuple[str, Tally]:
        relation, text = self._sides[side], self.config.columns.action
        label = relation.bind(text, f"{side} (its action)").label
        return label, tally(relation.database, relation.view, label, "actions", text)

    def _choose_cluster(self, found: FoundCluster | None) -> bool:
        """Adds the columns `cluster` and `key`. Returns whether the key is an integer."""
        own = next((column for column in ("unit", "id") if column in self), None)
        key = self.columns[own] if own else "__place"
        is_integer = own is None or self.origins[own].value.type == "BIGINT"
        if self.cluster and not found:
            key, is_integer = (
                self.columns["cluster"],
                self.origins["cluster"].value.type == "BIGINT",
            )
        elif found:
            self.cluster, value = found.column, self.log.bind(found.column, "columns.cluster")
            self.log.check_key(value, found.column)
            user = value.text_key
            for placeholder in self.log.values_at(found.placeholders, user):
                user = f"nullif({user}, {literal(placeholder)})"
            if own == "unit":  # a unit stays whole, should its rows name two users
                user = f"min({user}) over (partition by {key})"
            key, is_integer = f"coalesce({user}, ' ' || {key})", False  # no user: its own cluster
        if self.cluster or "unit" in self:
            self.columns["cluster"] = key
        self.columns["key"] = key
        return is_integer

    def _create_views(self, key_is_integer: bool) -> None:
        log, mapped = self.log, f"{self.log.view}_mapped"
        if "truncated" in self or self.config.shape.unfolds_in_time:
            self.columns["truncated"] = f"if(__cut, 1, {self.columns.get('truncated', 0)})::double"
        values: dict[str, Any] = {
            "view": mapped,
            "log": log.view,
            "columns": self.columns,
            "joins": list(self.joins.values()),
            "id": self.origins["id"].value.text_key if self.joins else None,
            "hash": {"prime": PRIME, "coefficients": hash_coefficients(self.config.seed)},
            "key_is_integer": key_is_integer,
        }
        # A sort or a join is done once and kept; a plain log is streamed from its files.
        keep = "cluster" in self or self.joins or not log.is_ordered
        log.database.run(
            "mapped", keep=keep, order=self.order if "cluster" in self else ["row_index"], **values
        )
        codes = {column: self._code(column, mapped if keep else None) for column in self._text}
        log.database.run("coded", view=self.view, mapped=mapped, codes=codes)

    @property
    def order(self) -> list[str]:
        """Keeps clusters and units whole. With ids, it owes nothing to the files' order."""
        keys = [column for column in ("cluster", "unit", "step", "id") if column in self]
        return ["split_hash", *keys, "row_index"]

    def in_shard(self, shard: int, shards: int) -> str:
        """SQL for a run of rows in their stored order, so that a scan can skip the others."""
        if "cluster" in self:
            return _share_of("split_hash", PRIME, shard, shards)
        return _share_of("row_index", self.log.places, shard, shards)

    def _code(self, column: str, table: str | None) -> str:
        """Without a `table` it counts on the log, since each query would bind the whole view."""
        log, what = self.log, self._text[column]
        view, label = (table, column) if table else (log.view, self.columns[column])
        in_shard = self.in_shard if table else partial(_share_of, "__place", log.places)
        counts = tally(log.database, view, label, what, self.origins[column].text, in_shard)
        labels = Labels.of(counts, self.actions if what == "actions" else ())
        words = {fold(name) for name in labels.names}
        if what == "categories" and words <= BOOLEAN_WORDS:
            return f"text_number({column})"
        gap = -1
        if what == "segment values" and len(labels.codes) < len(counts):
            labels = Labels(list(dict.fromkeys([*labels.names, GAP])), labels.codes)
            gap = labels.names.index(GAP)
        self.labels[column] = labels
        return labels.code(column, gap)


def _share_of(column: str, end: int, shard: int, shards: int) -> str:
    low, high = (end * each // shards for each in (shard, shard + 1))
    return f"{column} >= {low} and {column} < {high}" if shards > 1 else "true"


def _numbered(prefix: str, names: Any) -> dict[str, str]:
    return {name: f"{prefix}{number}" for number, name in enumerate(names)}


def _has_code(config: Config) -> bool:
    return any(policy.form in CODE_FORMS for policy in config.policies.values())
