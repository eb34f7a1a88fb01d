import re
from pathlib import Path

import pytest

import wouldbe

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("example", "best"), [("catalogue", "by_reader"), ("slate", "ranker"), ("price", "by_distance")]
)
def test_an_example_recommends_its_truly_best_policy(example, best):
    result = wouldbe.evaluate(None, EXAMPLES / example / "wouldbe.yaml")
    assert result.recommendation.policy == best
    tagged = r'([^<>]+)</a> <span class="tag \w+">recommended</span>'
    assert re.findall(tagged, result.to_html().replace("<wbr>", "")) == [best]
