"""Candidates in a model registry, as `evaluate` finds them."""

import mlflow
import pytest
from kit import judge_one, three_actions
from sklearn.dummy import DummyClassifier


def test_evaluate_follows_an_alias_that_has_moved(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'mlflow.db'}")
    monkeypatch.chdir(tmp_path)
    client, log = mlflow.MlflowClient(), three_actions(300)
    client.create_registered_model("offers")
    for action in ("b", "c"):
        model, path = DummyClassifier().fit([[0]], [action]), tmp_path / action
        mlflow.sklearn.save_model(
            model, path, serialization_format="cloudpickle", pip_requirements=[]
        )
        version = client.create_model_version("offers", path.as_uri()).version
        client.set_registered_model_alias("offers", "champion", version)
        judged = judge_one(log, {"mlflow": "models:/offers@champion"})
        ips = (log.reward * (log.action == action) / log.p).mean()
        assert judged.metrics["reward"].estimates["ips"].estimate == pytest.approx(ips)
        assert judged.definition == f"mlflow: models:/offers/{version}"
