"""A home that release 0.1.0 made, opened by today's code."""

import io
import json
import os
import shutil
import stat
import subprocess
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from wouldbe.policies.registry import load_model
from wouldbe.runs.runs import Run
from wouldbe.scaffold.simulation import FEATURES, POLICIES

RELEASE = "6d3e861"
# One process runs every night, since each start takes many seconds.
NIGHTS = """
import json, pathlib, sys
import pandas as pd
import wouldbe.cli.main
from wouldbe.operations.registry import load_model

for night in sorted(pathlib.Path("arriving").iterdir()):
    for file in night.iterdir():
        file.rename(pathlib.Path(file.stem, night.name + file.suffix))
    assert wouldbe.cli.main.main(["run", "wouldbe.yaml"]) == 0
policy = min(pathlib.Path(".wouldbe").glob("runs/*/policies/learned"))
choices = load_model(str(policy))(pd.read_parquet("features.parquet"))
pathlib.Path("choices.json").write_text(json.dumps(list(choices)))
loaded = [module for name, module in sys.modules.items() if name.startswith("wouldbe")]
assert all(module.__file__.startswith(sys.argv[1]) for module in loaded)
"""


@pytest.fixture
def release(checkout, tmp_path_factory):
    """A folder to import the release from, laid out as its wheel is."""
    source, site = tmp_path_factory.mktemp("release"), tmp_path_factory.mktemp("site")
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=checkout)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for member in filter(tarfile.TarInfo.isfile, tar):
            (source / member.name).parent.mkdir(parents=True, exist_ok=True)
            (source / member.name).write_bytes(tar.extractfile(member).read())
    (source / "src" / "wouldbe").rename(site / "wouldbe")
    for package in ("cli", "expectations", "flows", "sql", "tasks"):
        (source / package).rename(site / "wouldbe" / package)
    return site


def lay_out_three_nights(project):
    (project.folder / "logs" / "first.parquet").unlink()
    (project.folder / "events").mkdir()
    for night in range(3):
        rows = project.rows[night * 1000 : (night + 1) * 1000]
        folder = project.folder / "arriving" / f"night-{night}"
        folder.mkdir(parents=True)
        rows.drop(columns="reward").to_parquet(folder / "logs.parquet", index=False)
        events = rows[["account_id", "reward"]].rename(columns={"reward": "amount"})
        events.to_csv(folder / "events.csv", index=False)
    project.rows[FEATURES].to_parquet(project.folder / "features.parquet")
    project.configure(
        rewards={"source": "events", "columns": {"reward": {"column": "amount"}}},
        policies={
            "rule": POLICIES["call_heavy"],
            "uniform": {"uniform": True},
            "learned": {"learn": "greedy"},
        },
    )


def leaves(document, path=()):
    if not isinstance(document, dict | list):
        return {path: document}
    entries = document.items() if isinstance(document, dict) else enumerate(document)
    return {p: leaf for key, value in entries for p, leaf in leaves(value, (*path, key)).items()}


def textbook_estimates(result):
    """These follow from the rows alone. Models and intervals may improve between releases."""
    return {
        (name, estimator): result["policies"][name]["metrics"]["revenue"]["estimates"][estimator][
            "estimate"
        ]
        for name in ("rule", "uniform")
        for estimator in ("ips", "snips")
    } | {"logged": result["metrics"]["revenue"]["logged"]["estimate"]}


@pytest.mark.slow
def test_a_home_of_the_first_release_opens_whole(
    bare_project, release, prefect_url, tmp_path_factory
):
    project = bare_project
    lay_out_three_nights(project)
    del os.environ["PREFECT_HOME"]
    env = os.environ | {"PYTHONPATH": str(release)}
    assert project.start("-c", NIGHTS, release, env=env, stdout=subprocess.DEVNULL).wait() == 0
    for source in ("logs", "events"):
        shutil.rmtree(project.folder / source)
    folders = sorted(path.parent for path in project.home.glob("runs/*/result.json"))
    results = [json.loads((folder / "result.json").read_bytes()) for folder in folders]
    reports = [(folder / "report.html").read_bytes() for folder in folders]

    project.home = project.home.rename(tmp_path_factory.mktemp("moved") / "home")
    os.environ["WOULDBE_HOME"] = str(project.home)
    history = project("history", "--json").json
    assert stat.S_IMODE(project.home.stat().st_mode) == 0o700
    assert [(run["rows"], run["look"]) for run in history] == [(1000, 1), (2000, 2), (3000, 3)]
    for entry, record, result, report in zip(
        history, project.records, results, reports, strict=True
    ):
        assert entry["verdicts"] == {name: p["verdict"] for name, p in result["policies"].items()}
        assert Path(entry["report"]).read_bytes() == report
        in_mlflow = project.mlflow.download_artifacts(
            record.run_id, "report.html", str(project.folder)
        )
        assert Path(in_mlflow).read_bytes() == report
        opened = Run(project.home, record).read_result()
        assert (
            leaves(result | {"report": entry["report"]}).items() <= leaves(opened.to_dict()).items()
        )
        assert "uniform" in opened.to_html()

    policy = load_model(str(project.home / "runs" / history[0]["id"] / "policies" / "learned"))
    choices = json.loads((project.folder / "choices.json").read_text())
    assert list(policy(pd.read_parquet(project.folder / "features.parquet"))) == choices

    for result in results:
        process = project.start_command(
            "run", "wouldbe.yaml", "--json", "--snapshot", result["snapshot"]
        )
        rerun = json.loads(process.communicate()[0])
        assert process.returncode == 0
        assert (rerun["rows"], rerun["look"]) == (result["rows"], result["look"])
        assert textbook_estimates(rerun) == pytest.approx(textbook_estimates(result), rel=1e-9)
        os.environ["PREFECT_API_URL"] = prefect_url  # the home's own database is opened once
    assert [run.info.status for run in project.mlflow_runs()] == ["FINISHED"] * 6
