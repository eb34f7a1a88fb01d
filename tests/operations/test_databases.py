"""The embedded databases of Prefect and MLflow."""

import pytest

from wouldbe.runs.databases import creating_database


def test_a_half_created_database_is_discarded_and_a_whole_one_never(tmp_path):
    def interrupted(content):
        with creating_database(database):
            database.write_text(content)
            raise KeyboardInterrupt

    database = tmp_path / "store.db"
    with pytest.raises(KeyboardInterrupt):
        interrupted("half")
    with creating_database(database):
        assert not database.exists()
        database.write_text("whole")
    with pytest.raises(KeyboardInterrupt):
        interrupted("whole, and used")
    with creating_database(database):
        assert database.read_text() == "whole, and used"
