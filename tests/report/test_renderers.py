import re

import pytest
from rich.cells import cell_len

from wouldbe.report.page import render_summary
from wouldbe.report.summary_rows import summary_rows
from wouldbe.report.terminal import render_terminal


def words(html):
    return " ".join(re.sub(r"<style>.*</style>|<[^>]+>", " ", html, flags=re.S).split())


def test_the_first_screen_gives_verdicts_gains_and_health(make_result):
    first = words(make_result().to_html().partition("<nav>")[0])
    assert "Recommendation Launch &#39;model&#39; Keep a hold-out." in first
    assert "Launch +4.52 +4.12 to +4.92 +7.5% Elevated risk ESS 1,416" in first
    assert "Revise bounds only −20 to +35 32% unsupported" in first
    assert "current – Baseline" in first
    assert "model recommended Harms a segment" in first
    assert first.count("Reject") == 1


def test_sections_come_in_order_and_empty_ones_are_left_out(make_result):
    result = make_result()
    assert re.findall('<section id="(.*?)"', result.to_html()) == [
        *("decision", "data", "checks", "propensities", "estimators"),
        *("support", "sensitivity", "history", "recommendation"),
    ]
    del result.tables["days"]
    assert "history" not in result.to_html()


def test_what_is_missing_comes_with_its_reason(make_result):
    page = words(make_result().to_html())
    assert "The policy is stochastic." in page
    assert "dm: A model&#39;s error is unknown." in page
    assert not re.search(r"\b(None|nan|inf)\b", page)


@pytest.mark.parametrize(("goal", "best"), [("max", "candidate_4"), ("min", "candidate_0")])
def test_candidates_are_ranked_by_verdict_then_by_the_metrics_goal(make_result, goal, best):
    names = [row.name for row in summary_rows(make_result(goal=goal, extra=5))]
    assert (names[0], names[1], names[-1]) == ("model", best, "uniform")


def test_a_tiny_sample_is_not_called_healthy_for_being_evenly_weighted(make_result):
    result = make_result()
    result.policies["unsure"].diagnostics.risk = "low"
    result.policies["unsure"].reasons[0].code = "low_ess"
    assert re.search("unsure +pilot .* thin evidence", render_terminal(result))


def test_a_refused_run_shows_its_faults_everywhere(refused):
    for shown in (refused.to_html(), render_summary(refused), render_terminal(refused)):
        assert "Row 7 holds a propensity of 50." in shown
    assert "The logs were refused" in refused.to_html()
    assert refused.to_pandas().shape[0] == 0


def test_the_summary_is_text_and_leaks_no_style(make_result, hostile):
    summary = make_result(word=hostile)._repr_html_()
    assert "+4.12 to +4.92" in summary
    assert not re.search("<(style|script|img|link)", summary)


def test_the_terminal_gives_the_table_reasons_warnings_and_recommendation(make_result):
    shown = render_terminal(make_result())
    assert re.search(r"model +launch +64.52 +\+4.52 +\+4.12 to \+4.92 +\+7.5%", shown)
    assert re.search("current +baseline", shown)
    assert "uniform: The reason to reject it" in shown
    assert "Warning: Look at churn." in shown
    assert shown.endswith("Recommendation: Launch 'model'. Keep a hold-out.")


def test_names_cannot_steer_a_terminal_or_break_its_table(make_result):
    shown = render_terminal(make_result(word="割引\x1b[2J\r\x9b\u202e"))
    assert not re.search("[\x1b\r\x9b\u202e]", shown)
    rows = re.findall("^(.*  )(?:launch|pilot|revise|reject) ", shown, flags=re.M)
    assert len(rows) == 4
    assert len(set(map(cell_len, rows))) == 1


def test_the_frame_has_a_row_for_each_policy_and_metric(make_result):
    frame = make_result().to_pandas().set_index(["policy", "metric"])
    assert len(frame) == 10
    assert frame.loc[("model", "revenue"), "gain_low"] == pytest.approx(4.122)
    assert frame["gain"].isna().sum() == 1
    assert frame.loc["current", "is_baseline"].all()
