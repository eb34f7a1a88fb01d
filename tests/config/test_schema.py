"""The published schema and reference keep up with the keys.

To publish the schema again: python tests/config/test_schema.py
"""

import json
import re
from pathlib import Path

import yaml

from wouldbe.config import json_schema, load_config

DOCS = Path(__file__).parents[2] / "docs"


def test_the_published_schema_is_current():
    assert json.loads((DOCS / "config.schema.json").read_text("utf-8")) == json_schema()


def test_the_reference_names_every_key():
    schema = json_schema()
    keys = {key for section in (schema, *schema["$defs"].values()) for key in section["properties"]}
    spans = re.findall(r"`([\w.]+)`", (DOCS / "config.md").read_text("utf-8"))
    assert keys - {key for span in spans for key in span.split(".")} == set()


def test_the_references_examples_load():
    pages = "".join((DOCS / page).read_text("utf-8") for page in ("config.md", "logs.md"))
    examples = re.findall("```yaml\n(.*?)```", pages, re.S)
    assert [load_config(yaml.safe_load(text)).primary for text in examples] == ["revenue"] * 3


def test_every_check_of_the_suites_is_explained():
    suites = [json.loads(path.read_bytes()) for path in DOCS.parent.glob("expectations/*.json")]
    checks = {name for s in suites for rule in s["expectations"] for name in rule["meta"]["checks"]}
    assert checks - set(re.findall(r"`(\w+)`", (DOCS / "checks.md").read_text("utf-8"))) == set()


if __name__ == "__main__":
    (DOCS / "config.schema.json").write_text(json.dumps(json_schema(), indent=2) + "\n", "utf-8")
