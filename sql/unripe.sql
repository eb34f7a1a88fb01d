-- By action, the share of its rewards that the log misses, as the older half of the decisions
-- shows it. Only delays that all of those have outlived are compared. Under a window, an event is
-- missed if it is late; without one, by each decision that is younger than its delay.
-- Given an `amount`, events count by its size, and only those of one `sign` are missed;
-- `per_decision` then gives what each decision misses.
with decisions as (
    select *, epoch({{ as_of | literal }}::timestamp) - epoch(time) as age
    from action_weights
    where isfinite(time) and action is not null
),

ages as (select median(age) as middle, quantile_cont(age, {{ grid }}) as grid from decisions),

older as (select row_index, action, weight from decisions, ages where age >= middle),

events as (
    select
        row_index, {{ 'abs(%s)' % amount if amount else 1 }} as size,
        {% if has_window %}is_late::double
        {% else %}len(list_filter(grid, lambda each: each < delay)) / len(grid){% endif %}

        {% if amount %}* (sign({{ amount }}) = {{ sign }})::int {% endif %}as missed
    from delays
    semi join older using (row_index), ages
    where delay <= middle and size > 0 and size < 1e50
),

losses as (
    {% if per_decision %}
    -- In units of a typical loss, so that one counts for about 1.
    select action, weight, coalesce(lost * sum(lost) over () / nullif(sum(lost ** 2) over (), 0), 0) as missed
    from older
    left join (select row_index, sum(size * missed) as lost from events group by row_index) using (row_index)
    {% else %}
    select
        action, any_value(weight) {{ '* sum(size)' if amount else '' }} as weight,
        {{ 'weighted_avg(missed, size)' if adds_up else 'min(missed)' }} as missed
    from older
    join events using (row_index)
    group by row_index, action
    {% endif %}
)

select
    action, count(*) as size, sum(weight) as weight, sum(weight * weight) as weight_squares,
    sum(weight * missed) as weighted, sum(weight * missed * missed) as weighted_squares
    {% if amount %}, sum((weight * (missed - mean)) ** 2) as error_squares{% endif %}
from losses, (select weighted_avg(missed, weight) as mean from losses)
group by action
order by action
