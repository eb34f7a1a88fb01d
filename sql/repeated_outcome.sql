-- For each key, how many of its values hold one outcome on all their rows, and how many do not.
-- A value that is shared between units is no part of one, and counts against it with every row.
with kept as materialized (
    select *
    from (
        select hash({{ unit }}) as unit, {{ value }} as value,
            [{% for key in keys.values() %}if({{ key }} is null, null, hash({{ key }})), {% endfor %}] as parts
        from {{ view }}
    )
    where unit % {{ thinning }} = 0
),

parts as (
    select key, count(*) as size, min(value) as value,
        if(min(unit) < max(unit), count(*), (min(value) < max(value))::int) as against
    from (select unit, value, unnest(parts) as part, unnest({{ keys | list | literal }}) as key from kept)
    where part is not null
    group by key, part
),

outcomes as (
    select key, sum(against) as against, count(*) filter (against = 0) as steady,
        count(*) filter (against = 0 and size > 1 and value <> 0) as repeating
    from parts
    group by key, value
)

-- Those that agree by being all zero, or at the usual value as with -1 a step, say nothing.
select key, least(sum(repeating), sum(steady) - max(steady)), sum(against)
from outcomes
group by key
order by key > 0, sum(steady), key
