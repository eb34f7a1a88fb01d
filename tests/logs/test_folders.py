"""Every file of a source is read once, or named."""

import gzip
import json
import zipfile

import pytest
from logs.samples import checks_of, first_chunk, make_config, make_log, read, refusal
from logs.test_files import save
from pandas.testing import assert_frame_equal

from wouldbe.logs import open_log
from wouldbe.validation import validate

LOG, CONFIG = make_log(), make_config()
DAYS = [LOG[start : start + 20] for start in (0, 20, 40)]
CSVS = [day.to_csv(index=False) for day in DAYS]


def test_linked_folders_and_files_of_any_name_are_read(tmp_path):
    save(tmp_path, "logs/a.csv", CSVS[0])
    save(tmp_path, "logs/b.txt", CSVS[1])
    save(tmp_path, "elsewhere/000000_0", DAYS[2].to_parquet())
    (tmp_path / "logs/c").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "logs/circle").symlink_to(tmp_path / "logs")
    assert_frame_equal(read(tmp_path / "logs"), read(LOG))
    assert len(read(tmp_path / "elsewhere")) == 20
    assert not checks_of(tmp_path / "logs", CONFIG)


def test_files_that_give_no_rows_are_named(tmp_path):
    save(tmp_path, "a.csv", CSVS[0])
    for name, text in {"b.csv": "", "README.md": "# Offers", "_c.csv": CSVS[1]}.items():
        save(tmp_path, name, text)
    (tmp_path / "d.csv").symlink_to(tmp_path / "gone.csv")
    with open_log(tmp_path, CONFIG) as log:
        assert log.rows == 20
        checks = [check for check in validate(log).checks if check.name.endswith("_files")]
    for name, status in {
        "b.csv": "warn",
        "README": "warn",
        "d.csv": "warn",
        "_c.csv": "pass",
    }.items():
        assert [check.status for check in checks if name in check.message] == [status]


def test_archives_with_one_inner_path_are_both_read(tmp_path):
    for day, text in enumerate(CSVS):
        with zipfile.ZipFile(tmp_path / f"{day}.zip", "w") as archive:
            archive.writestr("log.csv", text)
    assert_frame_equal(
        read([f"zip://log.csv::{tmp_path}/{day}.zip" for day in range(3)]), read(LOG)
    )


def test_equal_files_are_read_once(tmp_path):
    for day, text in enumerate(CSVS):
        save(tmp_path, f"day={day}/log.csv", text)
    save(tmp_path, "day=0/log.csv.gz", gzip.compress(CSVS[0].encode()))
    save(tmp_path, "again.parquet", DAYS[1].to_parquet(index=False))
    (tmp_path / "current.csv").symlink_to(tmp_path / "day=2/log.csv")
    config = make_config({"features": ["day"]})
    assert_frame_equal(read(tmp_path, config), read(LOG.assign(day=LOG.id // 20), config))
    message = checks_of(tmp_path, config)["equal_files"].message
    assert "again.parquet (as day=1/log.csv), current.csv (as day=2/log.csv) and day=0/" in message


def test_short_files_that_may_be_equal_by_chance_are_all_read(tmp_path):
    for name in "ab":
        save(tmp_path, f"{name}.csv", LOG[:2].to_csv(index=False))
    assert len(read(tmp_path)) == 4
    assert "were read too: b.csv (as a.csv)" in checks_of(tmp_path, CONFIG)["equal_files"].message


@pytest.mark.parametrize("source", ["", "data", "data/day=1", "data/*/*.parquet"])
@pytest.mark.parametrize(
    ("mark", "kind"),
    [
        ("_delta_log/00000000000000000000.json", "Delta Lake"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
def test_a_table_format_is_refused_by_name(tmp_path, mark, kind, source):
    save(tmp_path, "data/day=1/part-0.parquet", LOG.to_parquet())
    save(tmp_path, mark, "{}")
    assert f"{kind} table" in refusal(tmp_path / source)


def event(chosen=1, tags=("tea", "latte"), **more):
    context = {"_multi": [{"_tag": tag} for tag in tags]}
    order = sorted(range(1, len(tags) + 1), key=lambda place: place != chosen)
    fields = {"_label_cost": -1, "a": order, "p": [1 / len(tags)] * len(tags), "c": context}
    return json.dumps(fields | more) + "\n"


def test_dsjson_with_checkpoints_repeated_tags_and_files_without_decisions(tmp_path):
    lines = '[{"checkpoint": 1}]\n' + event(2) + event(1, ["tea", "latte", "tea", "tea"])
    save(tmp_path, "a.json", lines)
    save(tmp_path, "b.json", event(_skipLearn=True))
    save(tmp_path, "c.json", '{"RewardValue": 1, "EventId": "x"}\n')
    config = make_config({"features": []})
    assert first_chunk(tmp_path, config).propensity.tolist() == [0.5, 0.75]
    assert "3 lines" in checks_of(tmp_path, config)["not_decisions"].message


@pytest.mark.parametrize("online", [0, 50])
def test_apprentice_mode_is_refused_by_name(tmp_path, online):
    imitating = [event(1, _original_label_cost=0), event(2, _label_cost=0, _original_label_cost=-1)]
    path = save(tmp_path, "a.json", "".join(imitating * 8 + [event(2)] * online))
    assert "Apprentice mode" in refusal(path, make_config({"features": []}))
