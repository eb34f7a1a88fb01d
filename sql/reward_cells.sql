-- By day and action: decisions, those with a reward, and an even share of the events that came.
with decisions as (
    select
        {{ decision.key }} as key,
        ({{ decision.time or 'null' }})::date as day,
        {{ decision.action }} as action
    from {{ view }}
),

cells as (
    select
        day, action, count(*) as decisions,
        count(*) filter (key in (select key from attributed where fate = 'counted')) as rewarded
    from decisions
    group by day, action
),

arrivals as (select time::date as day, count(*) as arrived from attributed group by 1)

select day::varchar as day, action, decisions, rewarded,
       coalesce(arrived, 0) / count(*) over (partition by day) as arrived
from cells
left join arrivals using (day)
order by all
