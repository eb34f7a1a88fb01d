"""A column has one type for the whole log, and a policy sees the values that were logged."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from logs.samples import first_chunk, make_config, make_log, read, refusal
from pandas.testing import assert_frame_equal

from wouldbe.logs import open_log

LOG = make_log()
ZONE = "America/Los_Angeles"
ZONED = LOG.assign(at=(LOG["at"] - pd.Timedelta(days=5)).dt.tz_localize("UTC").dt.tz_convert(ZONE))


def write(frame, path):
    if path.suffix == ".parquet":
        frame.to_parquet(path, index=False)
    elif path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True, date_format="iso")
    else:
        frame.to_csv(path, index=False, sep="\t" if path.suffix == ".tsv" else ",")
    return path


def holds(source, condition):
    config = make_config(policies={"rule": {"sql": f"if({condition}, 'call', 'none')"}})
    with open_log(source, config) as log:
        return list(next(log.chunks()).choices["rule"] == "call")


def frame_seen(source):
    return first_chunk(source, make_config(policies={"code": {"python": "rules:choose"}})).frame


@pytest.mark.parametrize("seed", range(12))
def test_a_log_split_over_files_in_any_way_reads_as_the_one_table(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def in_runs(*values):  # so that some files hold only one of them
        return pd.Series(np.repeat(rng.permutation(np.array(values, object)), 60 // len(values)))

    log = LOG.assign(
        plan=in_runs("NA", "EU", "null").astype(str),
        tier=in_runs("9.90", "4.50", "free", "10").astype(str),
        code=in_runs("007", "12", "1e3").astype(str),
        flag=in_runs("true", "FALSE", "unsure").astype(str),
        day=in_runs("2025-01-31", "never").astype(str),
        risk=in_runs(1, 0.25, None).astype(float),
        action=in_runs("0%", "10%", "20%").astype(str),
    )
    edges = [0, *sorted(rng.choice(range(1, 60), 1 + 3 * seed, replace=False)), 60]
    kinds = [[".csv"], [".jsonl"], [".csv", ".tsv", ".jsonl", ".parquet"]][min(seed % 4, 2)]
    for number in range(len(edges) - 1):
        rows = log[edges[number] : edges[number + 1]]
        write(rows[rng.permutation(log.columns)], tmp_path / f"{number:02}{rng.choice(kinds)}")
    features = ["plan", "tier", "code", "flag", "day", "risk"]
    config = make_config({"features": features, "time": "at"})
    assert_frame_equal(read(tmp_path, config), read(log, config))


@pytest.mark.parametrize("labels", [["0%", "10%", "20%"], ["1.1", "1.10", "1.2"], ["$5", "$9.90"]])
def test_actions_and_segments_keep_their_spelling(tmp_path, labels):
    spelt = np.resize(labels, 60)
    path = write(LOG.assign(action=spelt, tier=spelt), tmp_path / "a.csv")
    config = make_config(actions=labels, segments=["tier"], policies={"p": {"column": "tier"}})
    chunk = first_chunk(path, config)
    assert list(np.array(labels)[chunk.action]) == list(spelt)
    assert list(chunk.segments["tier"]) == list(chunk.choices["p"]) == list(spelt)
    path = write(LOG.assign(tier=spelt), path)
    assert holds(path, f"tier = '{labels[1]}'") == list(spelt == labels[1])


def test_a_number_finds_its_action_however_the_log_writes_it(tmp_path):
    path = write(LOG.assign(action=np.resize(["5%", "20%"], 60)), tmp_path / "a.csv")
    with open_log(path, make_config()) as log:
        assert log.actions == ["5%", "20%"]
    assert holds(path, "action > 0.1") == [False, True] * 30
    path = write(LOG.assign(action=np.resize(["1.1", "1.10"], 60)), path)
    assert "'1.1' and '1.10'" in refusal(path)


def test_one_file_settles_the_order_of_dates_for_the_others(tmp_path):
    write(LOG[:30].assign(at="01/02/2025"), tmp_path / "a.csv")
    write(LOG[30:].assign(at="13/02/2025"), tmp_path / "b.csv")
    assert read(tmp_path, make_config({"time": "at"}))["time"][0] == pd.Timestamp("2025-02-01")


def test_a_spreadsheet_may_have_saved_one_file_in_its_own_way(tmp_path):
    LOG[:30].to_csv(tmp_path / "a.csv", index=False)
    LOG[30:].to_csv(tmp_path / "b.csv", index=False, decimal=",", date_format="%d/%m/%Y %H:%M")
    config = make_config(
        {"time": "at", "features": ["plan"]}, metrics={"v": {"column": "propensity"}}
    )
    assert_frame_equal(read(tmp_path, config), read(LOG, config))


def test_nested_fields_have_one_type_too(tmp_path):
    for name, context in {"a": {"age": 3, "plan": None}, "b": {"plan": "pro", "age": 4.5}}.items():
        event = {"action": "call", "propensity": 0.5, "reward": 1, "c": context}
        (tmp_path / f"{name}.jsonl").write_text(json.dumps(event))
    rows = read(tmp_path, make_config({"features": ["c.age", "c.plan"]}))
    assert (list(rows["c.age"]), rows["c.plan"][1]) == ([3, 4.5], "pro")


@pytest.mark.parametrize("kind", [".parquet", ".csv", "frame"])
def test_a_rule_sees_local_hours_across_a_change_of_clocks(tmp_path, kind):
    source = ZONED if kind == "frame" else write(ZONED, tmp_path / f"a{kind}")
    times = ZONED["at"].dt
    assert holds(source, 'hour("at") < 12') == list(times.hour < 12)
    tokyo = times.tz_convert("Asia/Tokyo").dt.hour < 12
    assert holds(source, "hour(\"at\" at time zone 'Asia/Tokyo') < 12") == list(tokyo)
    assert holds(source, f'epoch("at") > {ZONED["at"][9].timestamp()}') == list(LOG.id > 9)
    seen = frame_seen(source)["at"].dt
    assert list(seen.hour) == list(times.hour)
    assert str(seen.tz) == ("None" if kind == ".csv" else ZONE)
    for time in ("at", 'coalesce("at", null)'):
        assert list(read(source, make_config({"time": time}))["time"]) == list(
            times.tz_convert(None)
        )


def test_a_float_keeps_its_width(tmp_path):
    log = LOG.assign(risk=np.resize(np.float32([0.3, 0.7]), 60))
    path = write(log[:30], tmp_path / "a.parquet")
    assert holds(log, "risk > 0.3") == list(log.risk > 0.3) == [False, True] * 30
    assert frame_seen(path)["risk"].dtype == np.float32
    write(log[30:], tmp_path / "b.csv")
    assert holds(tmp_path, "risk > 0.3") == [False, True] * 30


def test_code_gets_plain_numbers():
    log = LOG.assign(age=Decimal(40), price=Decimal("1.5"), key=np.uint64(2**63 + 1))
    frame = frame_seen(log)
    assert list(frame.dtypes[["age", "price", "key"]]) == ["int64", "float64", "uint64"]
    assert (frame.age[0] * 0.01, frame.key[0]) == (0.4, 2**63 + 1)


@pytest.mark.parametrize("kind", [".parquet", ".csv"])
def test_ids_that_were_rounded_are_refused(tmp_path, kind):
    log, config = LOG.assign(who=18 * 10**17 + LOG.id), make_config({"cluster": "who"})
    write(log[:30], tmp_path / f"a{kind}")
    assert len(set(first_chunk(tmp_path, config).cluster)) == 30
    write(log[30:].astype({"who": float}), tmp_path / f"b{kind}")
    assert "'who' holds ids too long" in refusal(tmp_path, config)


def test_a_column_may_be_named_as_duckdb_names_its_own(tmp_path):
    log = LOG.assign(file_index=41, file_row_number=7)
    write(log[:20], tmp_path / "a.csv")
    write(log[20:], tmp_path / "b.csv")
    config = make_config({"features": ["file_index", "file_row_number"]})
    assert_frame_equal(read(tmp_path, config), read(log, config))
    assert list(read(log, config)["split_hash"]) == list(read(LOG)["split_hash"])
