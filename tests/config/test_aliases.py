import pytest

from wouldbe import ConfigError
from wouldbe.config.document import read_document


def nested(levels, form):
    lines = ["l0: &l0 {a: x}"]
    lines += [f"l{n + 1}: &l{n + 1} " + form % ", ".join([f"*l{n}"] * 9) for n in range(levels)]
    return "\n".join(lines)


@pytest.mark.parametrize("form", ["[%s]", "{<<: [%s]}"])
def test_aliases_are_refused_past_their_limit(tmp_path, form):
    (path := tmp_path / "a.yaml").write_text(nested(2, form))
    assert len(read_document(path).content) == 3
    path.write_text(nested(12, form))
    with pytest.raises(ConfigError, match="limit of 100,000 values"):
        read_document(path)


def test_an_alias_inside_its_own_anchor_is_refused(tmp_path):
    (path := tmp_path / "a.yaml").write_text("actions: &all [*all]")
    with pytest.raises(ConfigError, match="its own anchor"):
        read_document(path)
