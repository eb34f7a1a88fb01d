import pytest
from logs.samples import checks_of, make_config, make_log, refusal

LOG = make_log()


def with_rule(condition):
    return make_config(policies={"rule": {"sql": f"if({condition}, 'call', 'none') -- a note"}})


@pytest.mark.parametrize(
    "condition",
    [
        "plan = 'Pro'",
        "'Pro' != \"PLAN\"",
        "plan in ('free', 'pro ')",
        "case plan when 'PRO' then true else false end",
    ],
)
def test_a_label_that_the_log_spells_otherwise_is_refused(condition):
    assert "not equal to the log's 'pro'" in refusal(LOG, with_rule(condition))


def test_a_second_spelling_in_the_log_blocks_that_policy_until_it_is_named():
    log = LOG.assign(plan=LOG.plan.where(LOG.id != 3, "Pro"))
    check = checks_of(log, with_rule("plan = 'pro'"))["sql_labels"]
    assert (check.status, check.blocks_launch, check.policy) == ("warn", True, "rule")
    assert not checks_of(log, with_rule("plan in ('pro', 'Pro')"))
    assert not checks_of(log, with_rule("lower(plan) = 'pro'"))


def test_a_label_that_no_row_holds_is_a_warning_in_a_metric_too():
    config = make_config(metrics={"paid": {"column": "plan = 'premium'"}})
    check = checks_of(LOG, config)["sql_labels"]
    assert not check.blocks_launch
    assert "'premium', which no row holds. Its values are 'free' and 'pro'" in check.message


def test_times_and_numbers_written_as_text_are_no_labels():
    assert not checks_of(LOG, with_rule("\"at\" != '2020-01-01' and risk != '7'"))


def test_a_column_that_one_file_lacks_is_not_read_as_zero_in_silence(tmp_path):
    LOG[:30].drop(columns="reward").to_parquet(tmp_path / "old.parquet")
    LOG[30:].to_parquet(tmp_path / "new.parquet")
    config = make_config(metrics={"value": {"column": "coalesce(reward::double, 0)"}})
    message = checks_of(tmp_path, config)["sql_columns"].message
    assert "'reward', which is null on every row of old.parquet" in message
