-- Every row but the first of each id, and whether it differs from the first.
create table repeats as
with keyed as not materialized (
    select {{ key }} as key, __place as row_index,
           hash({{ compared | map('identifier') | join(', ') }}) as content
    from {{ view }}
),

repeated as (
    select * from keyed
    where key in (select key from keyed group by key having count(*) > 1)
)

select row_index, first(row_index) over id as first_row_index, content != first(content) over id as conflicts
from repeated
window id as (partition by key order by row_index)
qualify row_index > first_row_index;

select
    count(*),
    count(distinct first_row_index) filter (conflicts),
    min([first_row_index, row_index]) filter (conflicts)
from repeats
