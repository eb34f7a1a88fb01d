import subprocess
import sys
from datetime import datetime

import pytest
import yaml

from wouldbe import ConfigError
from wouldbe.config import load_config
from wouldbe.scaffold.simulation import accounts_config

CLEAN = """\
name: offers
columns:
  action: action
  propensity: 1/3
  features: [risk, plan]
metrics:
  revenue: {column: reward}
policies:
  rule: {always: call, epsilon: 0.1}
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path / "wouldbe.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(path)

    return load


@pytest.fixture
def refusal(load):
    def refusal(text):
        with pytest.raises(ConfigError) as caught:
            load(text)
        return str(caught.value)

    return refusal


def test_paths_start_at_the_files_folder(load, tmp_path):
    assert load(CLEAN).folder == tmp_path.resolve()


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(": ", ":\t"),
        CLEAN.replace("\n", " \t\n"),
        "---\n# a note\n" + CLEAN.rstrip(),
        CLEAN.replace("0.1", "1e-1"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_config(load, saved):
    assert load(saved) == load(CLEAN)


def test_labels_stay_as_typed(load):
    labels = ["yes", "no", "off", "007", "1.10", "1_000", "12:30", "2026-01-01", "True", "0x1F"]
    text = CLEAN.replace("call", "off") + f"actions: [{', '.join(labels)}]\ncapacity: {{007: .2}}"
    config = load(text)
    assert config.actions == labels
    assert config.policies["rule"].always == "off"
    assert config.capacity == {"007": 0.2}


def test_flags_numbers_and_dates_are_still_read(load):
    text = CLEAN.replace("  features", "  time: at\n  features") + (
        "  random: {uniform: Yes, trained_until: 2026-01-31}\n"
        "seed: 010\nday_first: no\nstorage_options: {anon: false, port: 22, key: '22'}\n"
    )
    config = load(text)
    assert config.policies["random"].uniform is True
    assert config.policies["random"].trained_until == datetime(2026, 1, 31, 23, 59, 59, 999_999)
    assert (config.seed, config.day_first) == (10, False)
    assert config.storage_options == {"anon": False, "port": 22, "key": "22"}


def test_anchors_and_merges_work(load):
    config = load(CLEAN.replace("rule:", "rule: &rule") + "  bolder: {<<: *rule, epsilon: 0}\n")
    assert (config.policies["bolder"].always, config.policies["bolder"].epsilon) == ("call", 0)


def test_a_resolved_config_loads_again(load):
    dumped = load_config(accounts_config()).model_dump(mode="json")
    assert load(yaml.safe_dump(dumped, sort_keys=False)).model_dump(mode="json") == dumped


def test_every_fault_comes_at_once_with_its_line(refusal):
    text = CLEAN.replace("propensity", "propensty").replace("0.1", "15").replace("plan", "reward")
    message = refusal(text + "baseline: rlue\nconfidence: 0.9\nname: again\n")
    assert message.splitlines()[1:] == [
        "  line 4, columns.propensty: unknown key. Did you mean 'propensity'?",
        "  line 5, columns.features[1]: 'reward' is an outcome."
        " List only what was known before the decision.",
        "  line 9, policies.rule.epsilon: must be less than or equal to 1.",
        "  line 10, baseline: 'rlue' is not a policy. Did you mean 'rule'?",
        "  line 11, confidence: unknown key. It belongs under decision.",
        "  line 12, name: given twice, first on line 1. Rename or remove one.",
    ]


def test_a_misspelt_section_is_one_fault(refusal):
    assert "has 1 problem:" in refusal(CLEAN.replace("policies", "polices"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "is not a config"),
        ("a,b\n1,2\n", "is not a config"),
        (CLEAN.replace("  action", "\taction"), "Indent with spaces"),
        (CLEAN.replace("name: ", "name:\xa0"), "Line 1 holds a non-breaking space"),
        (f"```yaml\n{CLEAN}```", "belong to Markdown"),
        (CLEAN + "logs: *.csv\n", "quote text"),
        (CLEAN + 'logs: "C:\\Users\\logs.csv"\n', "single quotes"),
        (CLEAN + "seed: !!python/object/apply:os.getpid []\n", "not valid YAML"),
        (CLEAN + "seed: !!int x\n", "not valid YAML"),
        (CLEAN + "\0", "control character"),
        (CLEAN.replace("offers", "café").encode("cp1252"), "Save the config as UTF-8"),
        (CLEAN.replace("call", "“call”"), "curly quotes"),
        (CLEAN + "  rule: {uniform: true}\n", "policies.rule: given twice, first on line 9"),
        (CLEAN + "segments: plan\n", "segments: must be a list"),
        (CLEAN + "estimators: dr\n", "must be 'all', or a list"),
        (CLEAN + "actions: [call, null]\n", "put it in quotes"),
        (CLEAN + "baseline:\n", "baseline: has no value"),
        (CLEAN + "clip: .inf\n", "clip: must be"),
        (CLEAN + "folder: /\n", "folder: unknown key"),
        (CLEAN + "logs: {database: a.db, qery: x}\n", "logs.qery: unknown key. Did you mean"),
        (CLEAN + '"\\e[2J": 1\n', "'\\x1b[2J': unknown key"),
        ("name: x\n", "columns: missing"),
    ],
)
def test_a_refusal_names_the_cause(refusal, text, expected):
    assert expected in refusal(text)


@pytest.mark.parametrize(
    "line",
    [
        "logs: {database: 'postgresql://me:hunter2@db/x'}",
        "logs: {database: postgresql://me:a,hunter2@db/x, query: q}",
        "logs: [[https://host/a.csv?token=hunter2]]",
        "logs: 'postgresql://me:hunter2@db/x",
        "lgs: s3://me:hunter2@bucket",
        "baseline: s3://me:hunter2@bucket",
        "s3://me:hunter2@bucket: 1",
        "storage_options: hunter2",
    ],
)
def test_no_refusal_repeats_a_credential(refusal, line):
    assert "hunter2" not in refusal(CLEAN + line)


def test_a_missing_file_is_a_config_error(tmp_path):
    with pytest.raises(ConfigError, match="wouldbe init"):
        load_config(tmp_path / "absent.yaml")


def test_a_dict_may_hold_paths_and_numbers_and_is_left_unchanged(tmp_path):
    given = accounts_config() | {"logs": tmp_path, "actions": [0, 1]}
    config = load_config(given)
    assert (config.logs, config.actions) == (str(tmp_path), ["0", "1"])
    given["policies"]["uniform"]["epsilon"] = 2
    with pytest.raises(ConfigError):
        load_config(given)
    assert given["policies"]["uniform"] == {"uniform": True, "epsilon": 2}


def test_loading_imports_nothing_heavy():
    code = "import sys, wouldbe.config; print({'numpy', 'pandas', 'duckdb'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
