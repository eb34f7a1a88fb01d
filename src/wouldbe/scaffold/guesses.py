"""Guesses what each column of a log is for, from its name and a sample of its values."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from wouldbe.config.rules import LOSS
from wouldbe.logs.database import identifier, literal
from wouldbe.logs.parts import column_key
from wouldbe.logs.tables import CHANCES
from wouldbe.util.arrays import Floats

# Names are matched as lower_snake_case. In each tuple the likeliest comes first.
CHOSEN = "((logged|chosen|selected|assigned|served|shown)_)?"
OFFER = "treatment|variant|offer|item|product|article|ad|creative"
ARM = "((ab|exp|experiment|test|trial|treatment)_)?(arm|variant|variation|group|bucket|cell)"
ACTION = (
    f"{CHOSEN}(action|arm)(_id|_name|_taken)?",
    f"{CHOSEN}(treat(ed|ment)?|variant|intervention|decision|choice)(_name)?",
    f"{CHOSEN}({OFFER})(_id)?(_shown|_sent)?",
    ARM,
)
OF_ACTION = f"logged|logging|behaviou?r|chosen|selection|assignment|action|arm|{OFFER}"
PROPENSITY = (
    "(logged_|logging_|behaviou?r_|action_)?(propensity(_score)?|p_?score)",
    f"(({OF_ACTION})_)?(prob|probability|p)(_({OF_ACTION}))?",
    f"ps|({OF_ACTION})_propensity|(p|prob|probability|propensity|chance)_(of_)?treat(ed|ment)?",
)
TIME = (
    "timestamp|ts|(decided|logged|created)_at|(event|decision)_(time|ts)",
    "date_?time|time|date|day",
    "(event|decision|impression|sent|shown|served)_(at|date|time|timestamp)",
)
ID = ("(decision|event|impression|log|row)_?id", "id|uuid|request_id")
PERSON = (
    "(user|account|customer|client|member|visitor|patient|subscriber|device|session|episode)_?id",
)
GAINS = (
    "reward",
    "(net_|gross_)?(revenue|profit|margin|sales|spend|gmv|order_value)",
    "conver(ted|sions?)|purchase[ds]?|click(ed|s)?|visit(ed)?|retained|renewed|opened",
    "outcome|response|y",
)
# Only where no plainer name gains anything, since such a window may also lie in the past.
WINDOWED_GAINS = (rf"({'|'.join(GAINS)})_\d+_?(h|d|days?|w)",)
LOSSES = (LOSS,)
COST = f"((action|contact|{OFFER})_)?costs?(_(usd|eur|gbp))?"
ELIGIBLE = "can|may|ok|elig|eligible|eligibility|allow|allowed|avail|available|permitted"
LATER = "after|post|next|future|result|label|orders?|bought|accepted|duration|dwell|done|terminal"
EARLIER = "prev|previous|prior|pre|past|before|last|lag|hist|history|historical|risk"
SCORES = (
    "true|truth|oracle|q[0-9]*|pred|predicted|prediction|target|propensity|pscore|prob|p|weight"
)
CHOOSERS = "choice|policy|model|recommend(ed|ation)|candidate|target|new|proposed|action"
FAMILIES = {
    "truth": "true|truth|oracle",
    "predictions": "q|pred|predicted|prediction|qhat",
}
DSJSON = {"id", "time", "action", "reward", "weight"}
MAX_LEVELS = 200
# These have many values and are no ids. Another such column may name the user, as an email does.
PLACES = "city|town|municipality|district|county|region|state|province|country|zip|post(al_?)?code"


class Guess(NamedTuple):
    value: str
    why: str


@dataclass
class Guesses:
    columns: dict[str, Guess] = field(default_factory=dict)  # by config key
    outcomes: dict[str, str] = field(default_factory=dict)  # each column's goal
    candidates: list[tuple[str, str]] = field(default_factory=list)  # a policy form and its value
    features: list[str] = field(default_factory=list)
    arm: str | None = None  # a column that may name a trial's arm, besides the action
    cost: str | None = None  # a column that holds what the action cost
    left_out: dict[str, str] = field(default_factory=dict)  # each column's reason


class Sample:
    """A log's first rows. Each column is claimed for one role at most."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.free = {str(name): words(str(name)) for name in frame.columns}
        if self.is_dsjson:
            self.frame = frame.assign(**{CHANCES: None})
            self.free.pop(CHANCES, None)

    @cached_property
    def numbers(self) -> pd.DataFrame:
        """Returns the column as numbers, with NaN for any other value."""
        return self.frame.astype(str).apply(pd.to_numeric, errors="coerce")

    @property
    def is_dsjson(self) -> bool:
        return DSJSON.issubset(self.frame) and bool({CHANCES, "density"} & {*self.frame})

    def named(self, patterns: Iterable[str]) -> Iterator[str]:
        for pattern in patterns:
            yield from [name for name, plain in self.free.items() if re.fullmatch(pattern, plain)]

    def claim(self, patterns: Iterable[str]) -> str | None:
        name = next(self.named(patterns), None)
        self.free.pop(name or "", None)
        return name

    def mentions(self, name: str, pattern: str) -> bool:
        return re.search(f"(^|_)({pattern})(_|$)", words(name)) is not None

    def labels(self, name: str) -> "pd.Series[str]":
        column = self.frame[name]  # pandas 2 would spell a gap as the word none
        return column.astype(str).str.strip().str.casefold().where(column.notna())


def words(name: str) -> str:
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", spaced).strip("_").lower()


def guess(frame: pd.DataFrame, whole: bool) -> Guesses:
    """`whole` says that the frame is all of the log, so that what is unique in it is unique."""
    sample, found = Sample(frame), Guesses()
    _guess_roles(sample, found)
    _guess_keys(sample, found, whole)
    if "action" in found.columns and "density" not in found.columns:
        actions = sample.labels(found.columns["action"].value)
        _guess_eligibility(sample, found, actions)
        _guess_families(sample, found, actions)
        _guess_choices(sample, found, actions)
    found.arm = sample.claim([ARM])
    found.cost = sample.claim([COST])
    _guess_outcomes(sample, found)
    for name in sample.free:
        if reason := _against_name(sample, name) or _against_values(sample, found, name):
            found.left_out[name] = reason
        else:
            found.features.append(name)
    return found


def _guess_roles(sample: Sample, found: Guesses) -> None:
    roles: dict[str, tuple[tuple[str, ...], str]] = {
        "action": (ACTION, "what the logger did"),
        "propensity": (PROPENSITY, "the probability of that action"),
        "time": (TIME, "when it decided"),
    }
    if not any(sample.named(PROPENSITY)):
        prefix = "" if sample.is_dsjson else "(logged_|logging_)"
        roles["density"] = ((f"{prefix}density",), "the density of a continuous action")
    episode, step = ("(episode|trajectory)(_id)?",), ("(time_?)?step(_index)?|t",)
    if any(sample.named(episode)) and any(sample.named(step)):
        roles["episode"] = (episode, "rows that share it are one sequence")
        roles["step"] = (step, "their order within it")
        roles["truncated"] = (("truncated",), "the log ended before the episode did")
    elif any(sample.named(["slate(_id)?"])) and any(sample.named(["position|slot|rank"])):
        roles["slate"] = (("slate(_id)?",), "rows that share it were shown together")
        roles["position"] = (("position|slot|rank",), "their order within it")
    for key, (patterns, meaning) in roles.items():
        name = next(sample.named(patterns), None)
        if name and (key != "time" or holds_times(sample, name)):
            del sample.free[name]
            found.columns[key] = Guess(name, f"by its name: {meaning}")


def holds_times(sample: Sample, name: str) -> bool:
    is_epoch = sample.numbers[name].min() > 1e9
    return bool(is_epoch or sample.labels(name).str.match(r"\d+[-/.]\w+[-/.]\d+").any())


def _guess_keys(sample: Sample, found: Guesses, whole: bool) -> None:
    for name in sample.named(ID):
        if sample.frame[name].nunique() == len(sample.frame.drop_duplicates()):
            found.columns["id"] = Guess(name, "it names a decision; exact repeats are dropped")
            del sample.free[name]
            break
    if person := sample.claim(PERSON):
        if whole and "id" not in found.columns and sample.frame[person].is_unique:
            why = "none repeats; if one can, make this `cluster`"
            found.columns["id"] = Guess(person, why)
        else:
            found.columns["cluster"] = Guess(person, "rows that share it are not independent")
    # A bare `weight` may be a person's, unless the log is Vowpal Wabbit's.
    if rate := sample.claim(["weight" if sample.is_dsjson else "sampl(e|ing)_weight"]):
        found.columns["weight"] = Guess(rate, "by its name: how many decisions a row stands for")


def _guess_eligibility(sample: Sample, found: Guesses, actions: "pd.Series[str]") -> None:
    """Flags that name an action, and are true wherever it was taken. Some actions may have none."""
    flags, spelt = dict[str, str](), sample.frame[found.columns["action"].value].astype(str)
    labels = dict(zip(actions, spelt.str.strip(), strict=True))
    for name in [name for name in sample.free if sample.mentions(name, ELIGIBLE)]:
        is_true = sample.labels(name).isin(["1", "1.0", "true", "t", "yes", "y"])
        named = [a for a in labels if isinstance(a, str) and sample.mentions(name, words(a) or " ")]
        if named and is_true[actions == (action := max(named, key=len))].all():
            flags.setdefault(labels[action], name)
    if not flags:
        return
    first, name = next(iter(flags.items()))
    pattern = re.sub(f"(?i)(.*){re.escape(first)}", r"\1{action}", name)
    columns = {column_key(name) for name in flags.values()}
    if columns != {column_key(pattern.replace("{action}", str(a))) for a in labels.values()}:
        cases = (f"when {literal(a)} then {identifier(n)}::varchar" for a, n in flags.items())
        pattern = f"case '{{action}}' {' '.join(cases)} else 'true' end"
    found.columns["eligible"] = Guess(pattern, "whether each action was allowed on the row")
    for name in flags.values():
        del sample.free[name]


def _guess_families(sample: Sample, found: Guesses, actions: "pd.Series[str]") -> None:
    """Sets of columns with one for each action."""
    for pattern, names in _families(list(sample.free), set(actions.dropna())).items():
        values = sample.numbers[list(names.values())]
        stem = pattern.replace("{action}", "")
        key = next((k for k, prefix in FAMILIES.items() if sample.mentions(stem, prefix)), None)
        if values.min().min() >= 0 and np.allclose(values.sum(axis=1), 1, atol=0.01) and not key:
            if values.isin([0, 1]).all().all() and not sample.mentions(stem, CHOOSERS):
                continue  # a category, one-hot encoded
            chosen = values.to_numpy()[
                np.arange(len(values)), pd.Index(list(names)).get_indexer(actions)
            ]
            if (chosen == 1).all():
                continue  # the logged action itself
            if _is_loggers(sample, found, chosen, stem):
                found.columns["logging_probs"] = Guess(pattern, "the logger's whole distribution")
            else:
                found.candidates.append(("probs", pattern))
        elif key and key not in found.columns:
            found.columns[key] = Guess(pattern, "by their names: a column for each action")
        else:
            continue
        for name in names.values():
            sample.free.pop(name, None)


def _families(names: list[str], actions: set[str]) -> dict[str, dict[str, str]]:
    """Each pattern's column for each action."""
    by_key = {column_key(name): name for name in names}
    label = column_key(max(sorted(actions), key=len, default=""))
    families = {}
    for name in names:
        if label and column_key(name).endswith(label) and (stem := name[: -len(label)]):
            members = {action: by_key.get(column_key(stem + action), "") for action in actions}
            if len(members) > 1 and all(members.values()):
                families[stem + "{action}"] = members
    return families


def _is_loggers(sample: Sample, found: Guesses, chosen: Floats, stem: str) -> bool:
    if "logging_probs" in found.columns:
        return False
    if "propensity" not in found.columns:
        return bool(re.fullmatch("p|prob|propensity|(logging|behaviou?r)(_p|_prob)?", words(stem)))
    logged = sample.numbers[found.columns["propensity"].value]
    return bool(np.isclose(chosen, logged, atol=1e-3).mean() > 0.99)


def _guess_choices(sample: Sample, found: Guesses, actions: "pd.Series[str]") -> None:
    """Columns that hold another policy's action."""
    known = set(actions.dropna())
    for name in list(sample.free):
        if sample.mentions(name, CHOOSERS) and not sample.mentions(name, f"{EARLIER}|{LATER}"):
            labels = sample.labels(name)
            if labels.isin(known).all() and not labels.equals(actions):
                found.candidates.append(("column", name))
                del sample.free[name]


def _guess_outcomes(sample: Sample, found: Guesses) -> None:
    for goal, patterns in (("max", GAINS), ("max", WINDOWED_GAINS), ("min", LOSSES)):
        if patterns is WINDOWED_GAINS and found.outcomes:
            continue
        for name in sample.named(f"(is_|has_|was_)?({pattern})" for pattern in patterns):
            is_flag = sample.labels(name).isin(["true", "false", "yes", "no"])
            if (sample.numbers[name].notna() | is_flag).all() or not found.outcomes:
                found.outcomes[name] = goal
                del sample.free[name]


def _against_name(sample: Sample, name: str) -> str | None:
    plain = words(name)
    if re.fullmatch(r"|index|column_?\d+|unnamed_\d+", plain) or sample.mentions(name, "id|uuid"):
        return "an id or a row number"
    if sample.mentions(name, SCORES):
        return "a probability, a prediction or the truth"
    if sample.mentions(name, EARLIER):
        return None
    if sample.mentions(name, "|".join([*GAINS, *LOSSES, LATER]).replace("|y|", "|")):
        return "by its name, known only after the decision"
    return "a policy's output" if sample.mentions(name, "action|choice|policy") else None


def _against_values(sample: Sample, found: Guesses, name: str) -> str | None:
    values, numbers = sample.frame[name], sample.numbers[name]
    levels = values.nunique()
    if not levels:
        return "empty"
    if numbers.isna().all() and holds_times(sample, name):
        return "a time"
    most = len(values) if sample.mentions(name, PLACES) else MAX_LEVELS
    if numbers.isna().all() and levels > min(most, max(len(values) / 2, 20)):
        return "free text, or an id"
    if action := found.columns.get("action"):
        groups = values.groupby(sample.labels(action.value)).nunique(dropna=False)
        if levels > 1 and len(values) >= 10 * len(groups) and groups.max() == 1:
            return "it follows from the action"
    for outcome in found.outcomes if numbers.nunique() > 1 and len(values) >= 50 else ():
        other = sample.numbers[outcome]
        with np.errstate(all="ignore"):
            if other.nunique() > 1 and abs(numbers.corr(other, min_periods=50)) > 0.98:
                return "nearly a copy of an outcome"
    return None
