-- Episodes or slates whose rows do not make one whole sequence.
create or replace table broken_units as
with units as (
    select
        unit,
        min(row_index) as row_index,
        count(*) as length,
        count(distinct step) as steps,
        min(step) as first_step,
        max(step) as last_step,
        min(cluster) != max(cluster) as spans_clusters,
        {{ 'min(weight) != max(weight)' if weighted else 'false' }} as spans_weights
    from {{ view }}
    where unit is not null
    group by unit
    having count(step) = count(*)
),

-- The log counts from 0 or from 1. Cut-off units are commoner than stray zeros, so 0 wins
-- if any unit starts there.
origin as (select if(min(first_step) < 1, 0, 1) as origin from units)

select unit, row_index, case
    when steps < length then 'repeat'
    when first_step != origin then 'start'
    when last_step - first_step + 1 != steps then 'gap'
    when spans_clusters then 'cluster'
    when spans_weights then 'weight'
end as fault
from units, origin
where fault is not null;

select fault, count(*), min(row_index, {{ examples }}), arg_min(unit, row_index, {{ examples }})
from broken_units
group by fault
order by fault
