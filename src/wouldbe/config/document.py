"""Reads YAML without guessing types: `no`, `007` and `1.10` stay as they were typed.

The schema knows which values are numbers or flags, and converts those alone.
"""

import re
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import yaml

from wouldbe.config.problems import Place, Problem, quoted
from wouldbe.errors import ConfigError

TAG = "tag:yaml.org,2002:"
FLAG_FORMS = ("uniform", "logging")  # the schema takes a real `true` for these, and no text
ALIAS_LIMIT = 100_000  # on the values that aliases repeat


class _TextLoader(yaml.CSafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, form) for tag, form in resolvers if tag in (TAG + "null", TAG + "merge")]
        for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }


@dataclass
class Document:
    content: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


def read_document(path: Path) -> Document:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        remedy = "Check the path, or write a config with `wouldbe init LOGS`."
        raise ConfigError(f"Cannot read {quoted(path)}: {error.strerror}. {remedy}") from None
    except UnicodeError:
        raise ConfigError(f"{quoted(path)} is not UTF-8 text. Save the config as UTF-8.") from None
    document, loader = Document(), _TextLoader(text)
    try:
        if root := loader.get_single_node():
            _limit_aliases(root, path)
            _inspect(root, (), document, set())
            document.content = loader.construct_document(root)
    except yaml.YAMLError as error:
        raise ConfigError(f"{quoted(path)} is not valid YAML: {_explained(error, text)}") from None
    except RecursionError:
        message = f"{quoted(path)} is nested too deeply, or has an alias inside its own anchor."
        raise ConfigError(message) from None
    except ConfigError:
        raise
    except ValueError:
        raise ConfigError(
            f"{quoted(path)} is not valid YAML: a value does not fit its !!tag."
        ) from None
    return document


def _limit_aliases(root: yaml.Node, path: Path) -> None:
    """A few lines of aliases to aliases can stand for more values than memory holds."""

    @cache
    def size(node: yaml.Node) -> int:
        if isinstance(node, yaml.ScalarNode):
            return 1
        return 1 + sum(
            map(size, chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value)
        )

    if size(root) - size.cache_info().currsize > ALIAS_LIMIT:
        raise ConfigError(
            f"The aliases in {quoted(path)} repeat more than the limit of {ALIAS_LIMIT:,} values."
        )


def _inspect(node: yaml.Node, place: Place, document: Document, seen: set[yaml.Node]) -> None:
    """Note each key's line, and what YAML would otherwise let pass in silence."""
    if node in seen:  # an alias
        return
    seen.add(node)
    if isinstance(node, yaml.ScalarNode):
        _inspect_scalar(node, place, document)
        return
    if isinstance(node, yaml.MappingNode):
        children = [(str(key.value), key, value) for key, value in node.value]
    else:
        children = [(index, item, item) for index, item in enumerate(node.value)]  # type: ignore[misc]
    for key, start, child in children:
        here = (*place, key)
        if first := document.lines.get(here):
            message = f"given twice, first on line {first}. Rename or remove one."
            document.problems.append(Problem(here, message))
        document.lines[here] = start.start_mark.line + 1
        if not first:
            _inspect(child, here, document, seen)


def _inspect_scalar(node: yaml.ScalarNode, place: Place, document: Document) -> None:
    is_flag = len(place) > 2 and place[0] == "policies" and place[-1] in FLAG_FORMS
    if is_flag and node.value.lower() in _TextLoader.bool_values:
        node.tag = TAG + "bool"
    if place[:1] == ("storage_options",) and not node.style:  # fsspec's, so it has no schema
        node.tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, node.value, (True, False))
    if not node.style and re.fullmatch("[“‘„].*[”’“]", node.value):
        document.problems.append(Problem(place, "has curly quotes. Use straight ones."))


def _explained(error: yaml.YAMLError, text: str) -> str:
    """Never quotes the line, which may hold a password."""
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return "it holds a control character. Save the config as plain UTF-8 text."
    mark = error.problem_mark
    line = "".join(text.split("\n")[mark.line : mark.line + 1])
    remedy = "Check the indentation and brackets, and quote text that holds any of { } [ ] : , * #."
    if re.match(r" *\t", line):
        remedy = "Indent with spaces, not tabs."
    elif line.startswith("```"):
        remedy = "Remove the ``` lines, which belong to Markdown."
    elif "\xa0" in text:
        pasted = text[: text.index("\xa0")].count("\n") + 1
        remedy = f"Line {pasted} holds a non-breaking space; retype it as a plain one."
    elif "escape" in str(error.problem) or "hexdecimal" in str(error.problem):
        remedy = "Put text that holds a backslash in single quotes."
    began = error.context_mark.line if error.context_mark else mark.line
    within = f" (in what begins on line {began + 1})" if 0 < began < mark.line else ""
    return f"line {mark.line + 1}, column {mark.column + 1}: {error.problem}{within}. {remedy}"
