-- By action: its rows, and those that break a rule.
with broken as (
    select row_index from {{ view }}
    where {{ rules | map(attribute='is_broken') | join(' or ') }}
),

marked as (
    select *, (row_index in (select row_index from broken))::integer as lost
    from action_weights
    where action is not null
)

select
    action, count(*) as size, sum(lost)::bigint as lost,
    sum(weight) as weight, sum(weight * weight) as weight_squares, sum(weight * lost) as weighted
from marked
group by action
order by action
