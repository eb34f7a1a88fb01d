"""A column that one draw served is the unit, whatever the config calls it."""

import numpy as np
import pytest
from worlds.traps.regions import WORLDS

import wouldbe
from wouldbe.config import load_config
from wouldbe.logs import open_log
from wouldbe.validation.independence.search import with_found_clusters
from wouldbe.validation.suite import ROWS

BY_CITY, AS_SEGMENT, BY_USER = WORLDS


def searched(log, config):
    """The cluster, and the messages that block."""
    with open_log(log, load_config(config)) as opened:
        tied, findings = with_found_clusters(opened)
        checks = ROWS.run(findings).checks
        return tied.cluster, [check.message for check in checks if check.blocks_launch]


@pytest.mark.parametrize("name", [BY_CITY, AS_SEGMENT])
def test_the_interval_is_that_of_the_cities(name):
    log, config, *_ = WORLDS[name](0, None)
    declared = config | {"columns": config["columns"] | {"cluster": "city"}}
    found, expected = (wouldbe.evaluate(log, c).policies["candidate"] for c in (config, declared))
    assert found.verdict == "pilot"
    assert found.metrics["reward"].gain.se == pytest.approx(
        expected.metrics["reward"].gain.se, rel=0.1
    )


def test_a_segment_is_the_cluster_where_the_log_names_no_users():
    log, config, *_ = WORLDS[AS_SEGMENT](0, None)
    assert searched(log.drop(columns="user"), config) == ("city", [])


def test_the_users_word_ends_the_search():
    log, config, *_ = WORLDS[BY_CITY](0, None)
    assert searched(log, config | {"independent": True}) == ("user", [])


def test_draws_by_user_keep_their_cluster_beside_columns_that_repeat_their_action():
    log, config, *_ = WORLDS[BY_USER](0, None)
    page = np.random.default_rng(1).integers(0, 40, len(log))
    log = log.assign(session=2 * log.user + page % 2, street=np.maximum(log.user, 50))
    log["page"] = page + 40 * (log.action == "new")
    assert searched(log, config | {"segments": ["city"]}) == ("user", [])


@pytest.mark.parametrize("why", ["feature", "travellers", "gaps"])
def test_a_draw_that_cannot_be_the_cluster_blocks(why):
    log, config, *_ = WORLDS[BY_CITY](0, None)
    if why == "feature":
        config["columns"]["features"] = ["city"]
    elif why == "gaps":
        log["city"] = log.city.where(log.index >= 100)
    else:
        log["user"] = np.random.default_rng(0).permutation(log.user)
    cluster, [message] = searched(log, config)
    assert cluster == "user"
    assert "`columns.cluster: city`" in message


@pytest.mark.parametrize("exploration", [0.5, 0.02, 0.00001])
def test_a_feature_that_an_honest_logger_follows_is_no_draw(exploration):
    log, config, *_ = WORLDS[AS_SEGMENT](0, None)
    explores = np.random.default_rng(1).random(len(log)) < exploration
    log["action"] = np.where((log.action == "new") != explores, "new", "old")
    log["p"] = np.where(explores, exploration, 1 - exploration)
    config["columns"]["features"] = ["city"]
    assert searched(log.drop(columns="user"), config) == (None, [])
