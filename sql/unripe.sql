-- By action, the share of its rewards that the log misses, as the older half of the decisions
-- shows it. Only delays that all of those have outlived are compared. Under a window, an event is
-- missed if it is late; without one, by each decision that is younger than its delay.
with decisions as (
    select *, epoch({{ as_of | literal }}::timestamp) - epoch(time) as age
    from action_weights
    where isfinite(time) and action is not null
),

ages as (select median(age) as middle, quantile_cont(age, {{ grid }}) as grid from decisions),

rewarded as (
    select
        action, weight,
        {{ 'avg' if adds_up else 'min' }}(
            {% if has_window %}is_late::double
            {% else %}len(list_filter(grid, lambda each: each < delay)) / len(grid){% endif %}
        ) as missed
    from decisions
    join delays using (row_index), ages
    where age >= middle and delay <= middle
    group by row_index, action, weight
)

select
    action, count(*) as size, sum(weight) as weight, sum(weight * weight) as weight_squares,
    sum(weight * missed) as weighted, sum(weight * missed * missed) as weighted_squares
from rewarded
group by action
order by action
