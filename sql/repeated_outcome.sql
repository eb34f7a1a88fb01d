-- How many units hold one value on all their rows, and how many hold several.
with units as (
    select count(*) as size, min(value) as value, min(value) < max(value) as varies
    from (select {{ key }} as unit, {{ value }} as value from {{ view }})
    where hash(unit) % {{ thinning }} = 0
    group by unit
),

steady as (
    select value, count(*) as units, count(*) filter (size > 1 and value <> 0) as repeating
    from units
    where not varies
    group by value
)

select
    coalesce(sum(repeating), 0),
    coalesce(sum(units) - max(units), 0),
    (select count(*) filter (varies) from units)
from steady
