-- By action and age, the weighted size of an outcome, or of a reward column's events of one sign.
-- Ages are whole periods before the last decision, so the last period is never a partial one.
-- `clock` is SQL that stands in for the decisions' time, where none is mapped.
-- An episode counts once, by its start, first action and return.
with amounts as (
    {% if sign %}
    select row_index, sum(greatest({{ sign }} * {{ column }}, 0)) as amount
    from delays
    group by row_index
    {% else %}
    select row_index, abs({{ column }}) as amount from {{ mapping.view }}
    {% endif %}
),

steps as (
    select
        row_index, action, time, coalesce(amount, 0) as amount,
        action_weights.weight {{ '* sampled.weight' if 'weight' in mapping else '' }} as weight
    from (
        {% if clock %}
        select action_weights.* replace (clock.moment as time)
        from action_weights
        join (select __place as row_index, {{ clock }} as moment from {{ mapping.log.view }}) as clock
            using (row_index)
        {% else %}
        from action_weights
        {% endif %}
    ) as action_weights
    left join amounts using (row_index)
    {% if 'weight' in mapping %}
    join (select row_index, weight from {{ mapping.view }}) as sampled using (row_index)
    {% endif %}
    where isfinite(time) and action is not null
    {% if not clock %}and time <= {{ as_of | literal }}::timestamp{% endif %}

),

{% if mapping.config.shape.unfolds_in_time %}
episodes as (
    select
        arg_min(steps.action, step) as action, min(steps.time) as time, sum(amount) as amount,
        arg_min(steps.weight, step) as weight, max(steps.time) as ended
    from steps
    join (select row_index, unit, step from {{ mapping.view }}) as keys using (row_index)
    group by unit
),

-- Those that may still be running have a check of their own.
decisions as (
    select *, max(time) over () as latest
    from episodes
    where epoch(time) <= (
        select epoch(max(ended)) - quantile_disc(epoch(ended) - epoch(time), 0.99) from episodes
    )
)
{% else %}
decisions as (select *, max(time) over () as latest from steps)
{% endif %}

select
    action, floor((epoch(latest) - epoch(time)) / {{ hours * 3600 }})::integer as age,
    min(time) as began, max(latest) as latest,
    count(*) as decisions, sum(weight) as weight, sum(weight * amount) as total,
    sum((weight * amount) ** 2) as squares,
    sum(weight * (amount = 0)::int) as zeros, sum(weight ** 2 * (amount = 0)::int) as zeros_squares
from decisions
where amount < 1e100 and weight > 0 and weight < 1e50
group by all
order by action, age
