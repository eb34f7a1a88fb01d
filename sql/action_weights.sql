-- Each row's action, and the weight that makes an action's rows stand for all of them.
-- A continuous action is cut into quarters. A row with no sound propensity gets the usual weight.
create or replace view action_weights as
with sound as (
    select
        row_index,
        {{ 'time' if 'time' in mapping else 'null::timestamp' }} as time,
        {% if mapping.actions %}
        if(action between 0 and {{ mapping.actions | length - 1 }}, action, null)::integer
        {% else %}
        if(isfinite(action), floor(3.999 * percent_rank() over (order by action)), null)::integer
        {% endif %} as action,
        if({{ propensity }} between 1e-12 and 1e12, 1 / {{ propensity }}, null)::double as weight
    from {{ mapping.view }}
),

usual as (select action, avg(weight) as weight from sound group by action)

select row_index, time, sound.action, coalesce(sound.weight, usual.weight, 1) as weight
from sound
left join usual on usual.action = sound.action
