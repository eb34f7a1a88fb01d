-- How many units have an outcome that only grows from row to row, and how many see it fall back.
-- The one key puts the rows in order.
with kept as (
    select {{ unit }} as unit, {{ value }} as value, {{ keys[0] }} as moment, __place from {{ view }}
),

steps as (
    select *, lag(value) over by_time as before, lag(moment) over by_time as earlier
    from kept
    where hash(unit) % {{ thinning }} = 0
    window by_time as (partition by unit order by moment, __place)
),

-- Leaving the usual first value says nothing: a bonus at an episode's end does that too.
usual as (select mode(value order by value) as opening from steps where earlier is null),

units as (
    select bool_or(sign(before) * (value - before) < 0)
        filter (earlier < moment and before not in (0, opening)) as falls
    from steps, usual
    group by unit
    having min(value) < max(value)
)

select 0, count(*) filter (not falls), count(*) filter (falls) from units
