-- By action and age, the weighted size of an outcome, or of a reward column's events of one sign.
-- Ages are whole days before the last decision, so the last day is never a partial one.
with amounts as (
    {% if sign %}
    select row_index, sum(greatest({{ sign }} * {{ column }}, 0)) as amount
    from delays
    group by row_index
    {% else %}
    select row_index, abs({{ column }}) as amount from {{ mapping.view }}
    {% endif %}
),

decisions as (
    select
        action, time, max(time) over () as latest, coalesce(amount, 0) as amount,
        action_weights.weight {{ '* sampled.weight' if 'weight' in mapping else '' }} as weight
    from action_weights
    left join amounts using (row_index)
    {% if 'weight' in mapping %}
    join (select row_index, weight from {{ mapping.view }}) as sampled using (row_index)
    {% endif %}
    where isfinite(time) and time <= {{ as_of | literal }}::timestamp and action is not null
)

select
    action, floor((epoch(latest) - epoch(time)) / 86400)::integer as age, min(time) as began,
    count(*) as decisions, sum(weight) as weight, sum(weight * amount) as total,
    sum((weight * amount) ** 2) as squares
from decisions
where amount < 1e100 and weight > 0 and weight < 1e50
group by all
order by action, age
