-- The latest time in these tables, leaving out strays: the few rows after a long silence.
-- They are few if they are a minority, and under a hundredth of what the silence would have held
-- at the earlier rate. A feed that resumes after a pause soon has more.
with hours as (
    select min(time) as earliest, max(time) as latest, count(*) as size
    from (
        {% for view, time in tables %}
        select {{ time }} as time from {{ view }} {{ 'union all' if not loop.last }}
        {% endfor %}
    )
    where isfinite(time)
    group by floor(epoch(time) / 3600)
),

silences as (
    select
        latest,
        epoch(lead(earliest) over in_order) - epoch(latest) as silence,
        greatest(epoch(latest) - epoch(min(earliest) over ()), {{ min_silence }}) as span,
        sum(size) over in_order as rows_before,
        sum(size) over () - rows_before as rows_after
    from hours
    window in_order as (order by latest)
)

select min(latest), max(rows_after)
from silences
where rows_after = 0 or (
    silence > {{ min_silence }}
    and rows_after < rows_before * least(1, 0.01 * silence / span)
)
