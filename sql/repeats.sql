-- Every row but the first of each id, and whether it differs from the first.
create table repeats as
with keyed as not materialized (
    select {{ key }} as key, __place as place,
           hash({{ compared | map('identifier') | join(', ') }}) as content
    from {{ view }}
),

repeated as (
    select * from keyed
    where key in (select key from keyed group by key having count(*) > 1)
)

select place, first(place) over id as first_place, content != first(content) over id as conflicts
from repeated
window id as (partition by key order by place)
qualify place > first_place;

select
    count(*),
    count(distinct first_place) filter (conflicts),
    min([first_place, place]) filter (conflicts)
from repeats
