import pytest

from wouldbe.report import forest
from wouldbe.report.charts import drawing, grid
from wouldbe.report.summary_rows import summary_rows
from wouldbe.result import Chart, Estimate, Table


def table(xs, ys, kind="lines", **options):
    rows = [{"x": x, "y": y} for x, y in zip(xs, ys, strict=True)]
    chart = Chart(kind=kind, x="x", y=["y"], **options)
    return Table(title="", note="", section="data", rows=rows, chart=chart)


def marks(*args, **options):
    return drawing(table(*args, **options), ()).series[0].marks


@pytest.mark.parametrize(
    ("xs", "options"),
    [
        ([0, 1, 3], {}),
        ([1, 10, 1000], {"log_x": True}),
        (["2026-01-01", "2026-01-02T00:00:00Z", "2026-01-04"], {}),
    ],
)
def test_numbers_and_dates_are_spaced_by_their_distance(xs, options):
    first, second, third = (mark.x for mark in marks(xs, [1, 2, 3], **options))
    assert (third - second) / (second - first) == pytest.approx(2, abs=0.01)


def test_rows_out_of_order_keep_their_values():
    assert [mark.text for mark in marks([3, 1, 2], [30, 10, 20])] == ["10", "20", "30"]


def test_a_line_breaks_at_a_missing_value():
    assert drawing(table(range(5), [1, 2, None, 3, 4]), ()).series[0].path.count("M") == 2


def test_bars_start_at_zero_and_names_run_down_the_side():
    chart = drawing(table(["email", "call"], [100, 50], "bars"), ())
    email, call = chart.series[0].marks
    assert chart.sideways
    assert email.y == pytest.approx(2 * call.y, abs=0.02)


def test_a_log_axis_gives_way_to_negative_values():
    assert not drawing(table([0, 1], [-1, 5], log_x=True, log_y=True), ()).y.log


def test_a_table_without_numbers_is_shown_but_not_drawn():
    empty = table(["a"], [None])
    assert drawing(empty, ()) is None
    assert grid(empty, ()).rows == [("a", "–")]


def test_one_huge_interval_does_not_flatten_the_others():
    spans = [(1, 0.5, 1.5), (2, 1.5, 2.5), (0, -1e6, 1e6)]
    rows = [forest.Row("", Estimate(estimate=at, low=low, high=high)) for at, low, high in spans]
    scale = forest.Forest(rows).scale
    assert scale.place(1.5) - scale.place(0.5) > 10


@pytest.mark.parametrize(("goal", "limit"), [("max", 2), ("min", -2)])
def test_the_gain_to_beat_lies_on_the_better_side(make_result, goal, limit):
    result = make_result(goal=goal).model_copy(update={"min_gain": 2})
    assert forest.gains(result, summary_rows(result), "revenue").limit == limit
    assert forest.gains(result, summary_rows(result), "churn").limit == 0.002


def test_a_comparison_reads_both_ways(make_result):
    result = make_result()
    [row] = forest.rivals(result, summary_rows(result))["model"].rows
    assert (row.label, row.estimate.low, row.estimate.high) == ("uniform", 6, 8)
