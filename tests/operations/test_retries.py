"""Faults that may pass are tried again, and those that the user must fix are not."""

from subprocess import PIPE

import duckdb

HOLDS_THE_FILE = """
import duckdb, sys
with duckdb.connect("warehouse.duckdb"):
    print(flush=True)
    sys.stdin.read()
"""


def test_a_source_that_is_busy_is_read_again(project, task_runs, monkeypatch):
    from wouldbe.logs import store

    with duckdb.connect(project.folder / "warehouse.duckdb") as warehouse:
        warehouse.from_df(project.rows[:500]).create("decisions")
    source = {"database": "warehouse.duckdb", "query": "select * from decisions"}
    project.configure(logs=source)
    writer = project.start("-c", HOLDS_THE_FILE, stdin=PIPE, stdout=PIPE)
    writer.stdout.readline()

    def ingest_then_free_the_file(*arguments):
        try:
            return ingest(*arguments)
        finally:
            writer.stdin.close()
            writer.wait()

    ingest = store.ingest
    monkeypatch.setattr(store, "ingest", ingest_then_free_the_file)
    assert project.run()["rows"] == 500
    assert task_runs()["ingest"].run_count == 2

    project.configure(logs=source | {"query": "select * from absent"})
    assert project("run").code == 2
    failed = task_runs()["ingest"]
    assert (failed.state.name, failed.run_count) == ("Failed", 1)
