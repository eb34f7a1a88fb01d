"""Retrained candidates and backfills, through the flow."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import mlflow
import pytest
import yaml
from kit import codes
from sklearn.dummy import DummyClassifier
from worlds.nightly import CONFIG, DAILY, START, simulate

import wouldbe
from wouldbe.cli.main import main
from wouldbe.result import Result
from wouldbe.runs.history import run_to_show

LOG = simulate(0, 15, drift=14)
CHAMPION = {"mlflow": "models:/offers@champion"}


class Registry:
    def __init__(self, database):
        self.database, self.client = database, mlflow.MlflowClient()
        self.client.create_registered_model("offers")
        self.path = database.with_name("model")
        model = DummyClassifier().fit([[0]], ["a"])
        mlflow.sklearn.save_model(
            model, self.path, serialization_format="cloudpickle", pip_requirements=[]
        )

    def promote(self, day):
        """Moves the alias to a new version, registered a second before that day of the log ends."""
        version = self.client.create_model_version("offers", self.path.as_uri()).version
        self.client.set_registered_model_alias("offers", "champion", version)
        moment = (START + timedelta(day, seconds=-1)).timestamp() * 1000
        with closing(sqlite3.connect(self.database)) as store, store:
            change = "update model_versions set creation_time = ? where version = ?"
            store.execute(change, (int(moment), version))


@pytest.fixture
def registry(tmp_path, empty_store, monkeypatch):
    database = Path(shutil.copy(empty_store, tmp_path / "registry.db"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{database}")
    monkeypatch.chdir(tmp_path)
    return Registry(database)


def settings(**policies):
    return CONFIG | {"policies": policies, "estimators": ["dr"]}


def night(day, previous, **line):
    config = settings(line=CHAMPION | line)
    previous.append(wouldbe.evaluate(LOG[: day * DAILY], config, previous=previous))
    return previous[-1].policies["line"]


def days_by_version(policy):
    return [version.rows // DAILY for version in policy.look.versions]


@pytest.mark.parametrize("declared", [{}, {"trained_until": "2026-01-03"}], ids=["none", "stale"])
def test_evidence_walks_forward_when_only_the_alias_moves(registry, declared):
    results = []
    registry.promote(3)
    first = night(6, results, **declared)
    assert first.rows == 3 * DAILY

    registry.promote(6)
    waiting = night(6, results, **declared)
    assert (waiting.verdict, codes(waiting)[0]) == ("pilot", "unknown_training")
    assert waiting.look.share == 0

    second = night(12, results, **declared)
    assert (second.verdict, days_by_version(second), second.look.number) == ("launch", [3, 6], 2)
    assert night(12, results, **declared) == second


def test_what_the_config_says_of_a_version_outranks_its_registration(registry):
    results = []
    registry.promote(5)
    assert night(6, results, trained_until="2026-01-03").rows == 3 * DAILY
    registry.promote(8)
    assert days_by_version(night(9, results, trained_until="2026-01-06")) == [3, 3]
    assert night(9, results, held_out=True).rows == 9 * DAILY


@pytest.mark.slow
def test_the_flow_walks_forward_as_evaluate_does(project, registry):
    shutil.rmtree(project.folder / "logs")
    (project.folder / "logs").mkdir()
    results, log = [], LOG.assign(user=LOG.index * 7919 % 331)
    for day in (5, 8, 11):
        registry.promote(day - 3)
        dated = {"always": "a", "trained_until": (START + timedelta(day - 4)).date()}
        config = settings(dated=dated, registered=CHAMPION | {"trained_until": "2026-01-02"})
        config["columns"] = config["columns"] | {"cluster": "user"}
        project.config.write_text(yaml.safe_dump(config | {"name": "offers", "logs": "logs"}))
        project.write_logs("all", log[: day * DAILY])
        in_flow = Result.model_validate(project.run())
        results.append(wouldbe.evaluate(None, project.config, previous=results))
        for name, policy in results[-1].policies.items():
            other = in_flow.policies[name]
            assert (policy.verdict, policy.reasons) == (other.verdict, other.reasons)
            assert policy.look.tail == pytest.approx(other.look.tail)
            assert days_by_version(policy) == days_by_version(other)
    for policy in in_flow.policies.values():
        assert (policy.verdict, days_by_version(policy)) == ("launch", [3, 3, 3])


@pytest.mark.slow
def test_the_demo_and_two_backfills_give_three_nights(project):
    shutil.rmtree(project.folder / "logs")
    project.config.unlink()
    assert main(["demo", "--out", str(project.folder)]) == 0
    project.capfd.readouterr()
    [demo] = project.records
    project.run("--as-of", "2026-01-19")
    last = project.run("--as-of", "2026-01-26")

    stored = Path(last["report"]).parent.with_name(demo.id) / "result.json"
    for result in (last, json.loads(stored.read_bytes())):
        nights = [row["night"] for row in result["tables"]["gain_by_night"]["rows"]]
        assert nights == ["2026-01-18", "2026-01-25", demo.night]
    assert run_to_show(project.records).id == demo.id


def test_the_trial_planned_for_a_registered_version_can_be_read(registry):
    registry.promote(3)
    result = wouldbe.evaluate(LOG[: 4 * DAILY], settings(line=CHAMPION))
    assert wouldbe.config.load_config(yaml.safe_load(result.trial.config)).policies["line"].mlflow
