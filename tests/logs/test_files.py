import bz2
import csv
import gzip
import json
import lzma
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from logs.samples import checks_of, first_chunk, make_config, make_log, read, refusal
from pandas.testing import assert_frame_equal

from wouldbe import ConfigError, DataError
from wouldbe.errors import revealing
from wouldbe.logs import open_log, preview, read_table
from wouldbe.logs.readers import parquet

LOG = make_log()
CONFIG = make_config({"time": "at", "id": "id"})
CSV = LOG.to_csv(index=False)
HALVES = [CSV[:900].encode(), CSV[900:].encode()]
QUOTED = {"quoting": csv.QUOTE_NONNUMERIC}
SAVED = {
    "members.csv.bz2": b"".join(map(bz2.compress, HALVES)),
    "members.csv.xz": b"".join(map(lzma.compress, HALVES)),
    "packed.csv.zst": pa.compress(CSV.encode(), "zstd", asbytes=True),
    "no-extension": gzip.compress(CSV.encode()),
    "spaces.txt": LOG.to_csv(index=False, sep=" "),
    "write.table.txt": LOG.rename(str).to_csv(sep=" ", index_label=False, **QUOTED),
    "write.table.de.txt": LOG.rename(str).to_csv(sep=" ", index_label=False, decimal=",", **QUOTED),
    "write.table.tsv": LOG.to_csv(sep="\t", index_label=False),
    "quoted.csv": LOG.to_csv(index=False, **QUOTED).replace(",", " , "),
    "long-cell.csv": LOG.assign(note=["a,\n" * 50_000] + [""] * 59).to_csv(index=False),
    "indented.json": LOG.to_json(orient="records", indent=2, date_format="iso"),
    "reward-value.jsonl": LOG.assign(RewardValue=1).to_json(
        orient="records", lines=True, date_format="iso"
    ),
    "own-names.parquet": LOG.assign(file_row_number=7, file_index=3, __place=1).to_parquet(),
    "which?.parquet": LOG.to_parquet(),
    "plain.csv": CSV,
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "log.parquet": LOG.to_parquet(),
    "log.jsonl": LOG.to_json(orient="records", lines=True, date_format="iso"),
    "epoch.json": LOG.assign(at=LOG["at"].dt.as_unit("ms").astype(int)).to_json(orient="records"),
    "excel.csv": "\ufeffOffers, March,,,,,\r\n,,,,,,\r\n" + CSV.replace("\n", "\r\n") + " \r\n",
    "german.csv": LOG.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S"),
    "titled.csv": "Offers, March, draft\n"
    + LOG.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%y %H:%M"),
    "tags.csv": LOG.assign(tags="|".join("abcdefghijkl")).to_csv(index=False),
    "tabs.tsv": LOG.to_csv(sep="\t", date_format="%m/%d/%Y %I:%M:%S %p"),
    "padded.csv": LOG.rename(columns=str.upper).to_csv(index=False).replace(",", " , "),
    "percent.csv": CSV.replace(",0.25,", ",25%,"),
    "zoned.csv": LOG.assign(
        at=LOG["at"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    ).to_csv(),
    "joined [1].csv": LOG[:9].to_csv(index=False) + LOG[9:].to_csv(index=False),
}


@pytest.fixture(scope="module")
def expected():
    return read(LOG, CONFIG)


def save(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_as_the_frame(tmp_path, expected, name):
    assert_frame_equal(read(save(tmp_path, name, SAVED[name]), CONFIG), expected)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_types_come_from_the_whole_file(tmp_path):
    lines = ["reward,zip,country,long,paid", *["1,12,NA,1,TRUE"] * 120_000]
    lines += ["0.4,007,FR,12345678901234567890123,NA"]
    path = save(tmp_path, "late.csv", "\n".join(lines))
    last = read_table(path, CONFIG).iloc[[0, -1]].to_dict("list")
    assert last["reward"] == [1, 0.4]
    assert last["zip"] == ["12", "007"]
    assert last["country"] == ["NA", "FR"]
    assert last["long"][1] == "12345678901234567890123"
    assert last["paid"] == [True, None]
    assert preview(path, rows=5).shape == (5, 5)


def test_written_numbers(tmp_path):
    path = save(tmp_path, "a.csv", 'a,b\n"$1,234.50",x\n(3),x\n−2,x\n12.5%,x\nN/A,x\n7.5-,x\n')
    np.testing.assert_array_equal(preview(path)["a"], [1234.5, -3, -2, 0.125, np.nan, -7.5])


def test_accents_are_one_character_however_they_were_saved(tmp_path):
    text = "région,action,propensity,reward\nréunion,café,0.5,1\nparis,thé,0.5,2\n"
    path = save(tmp_path, "mac.csv", unicodedata.normalize("NFD", text))
    policies = {"rule": {"sql": "if(région = 'réunion', 'thé', 'café')"}}
    with open_log(path, make_config({"features": ["région"]}, policies=policies)) as log:
        assert log.actions == ["café", "thé"]
        assert list(next(log.chunks()).choices["rule"]) == ["thé", "café"]


def test_a_word_among_numbers_is_named_when_sql_trips_on_it(tmp_path):
    path = save(tmp_path, "a.csv", CSV.replace(f",{LOG.risk[4]},", ",#DIV/0!,"))
    policies = {"rule": {"sql": "if(risk > 0.5, 'call', 'none')"}}
    with pytest.raises(ConfigError, match=r"row 5 of a\.csv holds '#DIV/0!'"), revealing():
        read(path, make_config(policies=policies))


def test_an_ambiguous_number_needs_the_decimal_mark(tmp_path):
    path = save(tmp_path, "a.csv", "a;b\n1.234;x\n2.500;y\n")
    with pytest.raises(DataError, match=r"'a' of a\.csv.*decimal"):
        preview(path)
    assert list(read_table(path, make_config(decimal=","))["a"]) == [1234, 2500]
    assert list(preview(save(tmp_path, "b.csv", "a;b\n1.234;0,5\n"))["a"]) == [1234]


def test_an_ambiguous_date_needs_its_order(tmp_path):
    path = save(tmp_path, "a.csv", LOG.assign(at="01/02/2025").to_csv())
    assert "day_first" in refusal(path, CONFIG)
    config = make_config({"time": "at"}, day_first=True)
    assert read(path, config)["time"][0] == pd.Timestamp("2025-02-01")


def test_an_encoding_is_named_and_never_guessed(tmp_path):
    path = save(tmp_path, "a.csv", CSV.replace(",pro,", ",pró,").encode("cp1252"))
    assert "`encoding`" in refusal(path)
    assert set(read(path, make_config(encoding="cp1252"))["plan"]) == {"pró", "free"}


def damaged(content, place):
    return (
        content[:place] + bytes(byte ^ 255 for byte in content[place:][:8]) + content[place + 8 :]
    )


def with_checksums(frame):
    pq.write_table(pa.table(frame), file := pa.BufferOutputStream(), write_page_checksum=True)
    return file.getvalue().to_pybytes()


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("arrays.json", '[{"a": 1}]\n[{"a": 2}]', "whole JSON object"),
        ("nul.csv", CSV + "\0" * 3_000_000, "cut short"),
        ("long.csv.gz", gzip.compress((CSV + "x" * 17_000_000).encode(), 1), "16,000,000"),
        ("long.jsonl.gz", gzip.compress(b'[{"a": "' + b"x" * 17_000_000, 1), "16,000,000"),
        ("open.csv", LOG.assign(note="x").to_csv().replace(",x", ',"x', 1), "stray quote"),
        ("2nd.csv.bz2", bz2.compress(HALVES[0]) + damaged(bz2.compress(HALVES[1]), 0), "damaged"),
        ("2nd.csv.xz", lzma.compress(HALVES[0]) + damaged(lzma.compress(HALVES[1]), 40), "damaged"),
        ("cut.csv.zst", SAVED["packed.csv.zst"][:-30], "cut short"),
        ("page.parquet", damaged(SAVED["log.parquet"], 4), "page.parquet is cut short or damaged"),
        ("crc.parquet", damaged(with_checksums(LOG), 100), "crc.parquet is cut short or damaged"),
        ("twin.parquet", LOG.assign(Reward=1).to_parquet(), "two columns named 'Reward'"),
        ("twin.jsonl", SAVED["log.jsonl"].replace("plan", "Plan", 9), "two columns named 'plan'"),
        (
            "joined.csv",
            CSV + LOG.iloc[:, ::-1].to_csv(index=False),
            "Row 61 of joined.csv is a second",
        ),
        ("cut.csv", CSV[:-20], "Row 60 of cut.csv"),
        ("wide.csv", CSV + "1,2,3,4,5,6,7,8\n", "Row 61 of wide.csv"),
        ("quote.csv", CSV.replace(",0.25,", ',0.25,"', 1), "stray quote"),
        ("cut.csv.gz", SAVED["packed.csv.gz"][:-30], "cut short"),
        ("cut.parquet", SAVED["log.parquet"][:-30], "cut short"),
        ("cut.jsonl", SAVED["log.jsonl"][:-30], "whole JSON object"),
        ("note.jsonl", "// offers\n" + SAVED["log.jsonl"], "whole JSON object"),
        ("empty.csv", "", "no rows"),
        ("header.csv", CSV.partition("\n")[0], "no rows"),
        ("twice.csv", CSV.replace("plan", "Risk"), "two columns"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, name, content, said):
    assert said in refusal(save(tmp_path, name, content))


def test_files_may_differ_in_order_columns_and_types(tmp_path):
    first = LOG[:30].assign(reward=1, plan=12)
    second = LOG[30:].assign(reward=0.5, plan="007", extra="new").iloc[:, ::-1]
    save(tmp_path, "day=1/a.csv", first.to_csv(index=False))
    save(tmp_path, "day=2/b.parquet", second.rename(columns=str.title).to_parquet())
    save(tmp_path, "day=3/c.csv", "")
    save(tmp_path, "day=3/_SUCCESS", "done")
    save(tmp_path, "day=3/.d.csv", "half")
    config = make_config({"features": ["plan", "day", "extra"]})
    rows = read(tmp_path, config)
    assert list(rows["value"][[0, 59]]) == [1, 0.5]
    assert list(rows["plan"][[0, 59]]) == ["12", "007"]
    assert list(rows["day"][[0, 59]]) == [1, 2]
    assert list(rows["extra"].isna()[[0, 59]]) == [True, False]
    with open_log(tmp_path / "day=*" / "*", config) as log:
        assert log.locate([31]) == ["row 2 of day=2/b.parquet"]


def test_no_match_is_a_config_error(tmp_path):
    with pytest.raises(ConfigError, match=r"No CSV.*\*\.csv"):
        read(tmp_path / "*.csv")


def test_nested_json_is_reached_with_sql(tmp_path):
    events = [{"action": 1, "propensity": 0.5, "reward": 1, "c": {"age": age}} for age in (3, 4.5)]
    path = save(tmp_path, "a.jsonl", "\n".join(map(json.dumps, events)))
    assert list(read(path, make_config({"features": ["c.age"]}))["c.age"]) == [3, 4.5]


def test_dsjson(tmp_path):
    offered = [{"_tag": "tea"}, {"_tag": "latte"}, {"_tag": "mocha"}]
    event = {
        "_label_cost": -1,
        "a": [2, 1],
        "p": [0.8, 0.2],
        "c": {"u": {"hot": 1}, "_multi": offered},
    }
    events = [
        event | {"pdrop": 0.75},
        event | {"_skipLearn": True},
        {"RewardValue": 1, "EventId": "x"},
        event | {"a": [3, 1, 2], "p": [0.5, 0.3, 0.2], "_original_label_cost": -5},
    ]
    path = save(tmp_path, "a.json", "\n".join(map(json.dumps, events)))
    tables = {"logging_probs": "p_{action}", "eligible": "can_{action}", "weight": "weight"}
    config = make_config({"features": ["c_u_hot"], **tables}, actions=["tea", "latte", "mocha"])
    chunk = first_chunk(path, config)
    assert chunk.action.tolist() == [1, 2]
    assert chunk.outcomes["value"].tolist() == [1, 5]
    assert chunk.sample_weight.tolist() == [4, 1]
    assert chunk.logging.tolist() == [[0.2, 0.8, 0], [0.3, 0.2, 0.5]]
    assert chunk.eligible.tolist() == [[True, True, False], [True, True, True]]
    assert "2 lines" in checks_of(path, config)["not_decisions"].message


def test_a_wide_parquet_file_is_regrouped_whole_or_refused_if_damaged(tmp_path, monkeypatch):
    log = LOG.assign(
        tags=[[k, k + 1] for k in range(len(LOG))],
        user=[{"age": k, "city": "Oslo"} for k in range(len(LOG))],
        local=LOG["at"].dt.tz_localize(None).dt.tz_localize("Asia/Tokyo"),
    )
    log.to_parquet(path := tmp_path / "wide.parquet", row_group_size=7, write_page_checksum=True)
    plain = read(path, CONFIG)
    for name, value in {"SCAN_BYTES": 1, "FIELDS_AT_ONCE": 2, "GROUP_CELLS": 50}.items():
        monkeypatch.setattr(parquet, name, value)
    parquet.regroup(path, copy := tmp_path / "copy.parquet")
    assert pq.read_table(copy).equals(pq.read_table(path))
    assert pq.read_metadata(copy).num_row_groups > pq.read_metadata(path).num_row_groups
    assert_frame_equal(read(path, CONFIG), plain)
    path.write_bytes(path.read_bytes()[:30] + bytes(20) + path.read_bytes()[50:])
    assert "damaged" in refusal(path, CONFIG)
