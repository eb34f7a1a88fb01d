"""The embedded databases of Prefect and MLflow."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from wouldbe.operations.databases import creating_database, dump_of


def test_a_half_created_database_is_discarded_and_a_whole_one_never(tmp_path):
    def interrupted(content):
        with creating_database(database, "mlflow"):
            database.write_text(content)
            raise KeyboardInterrupt

    database = tmp_path / "store.db"
    with pytest.raises(KeyboardInterrupt):
        interrupted("half")
    with creating_database(database, "mlflow"):
        with closing(sqlite3.connect(database)) as fresh:
            assert fresh.execute("select count(*) from runs").fetchone() == (0,)
        database.write_text("whole")
    with pytest.raises(KeyboardInterrupt):
        interrupted("whole, and used")
    with creating_database(database, "mlflow"):
        assert database.read_text() == "whole, and used"


@pytest.mark.slow
def test_the_dumps_are_what_the_libraries_create(tmp_path, checkout):
    def clauses(dump):
        # Migrations list indexes and constraints in no fixed order.
        lines = dump.read_text().splitlines()
        return sorted(sorted(re.split(r", |\( | \);$", line)) for line in lines)

    subprocess.run([sys.executable, checkout / ".ci/dump-databases", tmp_path], check=True)
    for dump in map(dump_of, ("prefect", "mlflow")):
        assert clauses(dump) == clauses(tmp_path / dump.name), "run .ci/dump-databases"
