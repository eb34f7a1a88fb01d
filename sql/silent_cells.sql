-- For each key's values, the arms without an event there though others have some. It counts units.
with kept as materialized (
    select *
    from (
        select hash({{ unit }}) as unit, {{ arm }} as arm, {{ value }} <> 0 as is_event,
            [{% for key in keys %}{{ key }}::varchar, {% endfor %}] as labels
        from {{ view }}
    )
    where unit % {{ thinning }} = 0
),

cells as (
    select key, label, arm, count(*) as units, count(*) filter (is_event) as events
    from (
        select key, label, arm, unit, bool_or(is_event) as is_event
        from (select *, unnest(labels) as label, unnest(range({{ keys | length }})) as key from kept)
        group by all
    )
    group by all
)

select key, label, arm, units,
    sum(units) over of_value - units as rival_units,
    sum(events) over of_value as rival_events,
    sum(units) over of_arm as arm_units,
    sum(events) over of_arm as arm_events,
    sum(units) over of_key as all_units,
    sum(events) over of_key as all_events
from cells
window of_key as (partition by key), of_value as (partition by key, label), of_arm as (partition by key, arm)
qualify events = 0 and rival_events > 1 and arm_events > 0
order by key, label, arm
