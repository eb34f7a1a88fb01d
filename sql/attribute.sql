-- Gives each reward event its fate, and counts the fates.
-- An event with a date and no time may have come at any moment of that day.
{% set latest = "time + interval 1 day - interval 1 microsecond" if is_dated else "time" %}
{% set amounts %}{% for _ in event.amounts %}, amount{{ loop.index0 }}{% endfor %}{% endset %}
{% if settings.by %}
-- Every logged decision can take an event, even one that is not evaluated, until its user's next.
-- Of a user's decisions at one moment, the one with the least id does.
create table turns as
select
    __place as row_index, {{ decision.user }} as person, ({{ decision.time }})::timestamp as decided,
    lead(decided) over (
        partition by person order by decided, {{ decision.id }}::varchar desc nulls first, __place desc
    ) as until,
    decided = min(decided) over (partition by person) as is_first
from logs;
{% endif %}

create table attributed as
with {{ 'keyed' if settings.by else 'events' }} as (
    select
        __place as row_index,
        {{ event.key }} as key,
        ({{ event.time or 'null' }})::timestamp as time,
        ({{ event.name or 'null' }})::varchar as name,
        {% for amount in event.amounts %}{{ amount }} as amount{{ loop.index0 }},{% endfor %}
        -- Without a time, two like events may both be real: only whole rows count as copies.
        hash({{ 0 if event.time or event.name else events.types | map('identifier') | join(', ') }}) as rest
    from {{ events.view }}
),

{% if settings.by %}
moments as (from turns where until is distinct from decided),

events as (
    select keyed.* replace (moments.row_index::varchar as key), keyed.key as person
    from keyed asof left join moments on keyed.key = moments.person and {{ latest }} >= decided
),
{% endif %}

known as (
    select *, row_number() over (partition by name, {{ 'person' if settings.by else 'key' }}, time, rest {{ amounts }} order by row_index) as copy
    from events
    {% if period %}
    where coalesce(
        time <= {{ period.as_of | literal }}
        {% if period.start %}and {{ latest }} > {{ period.start | literal }}{% endif %},
        true
    )
    {% endif %}
),

decisions as (
    select {{ decision.key }} as key, ({{ decision.time or 'null' }})::timestamp as decided
    from {{ log }}
)

select
    known.*,
    case
        when name is not null and copy > 1 then 'repeated'
        {% if settings.by %}
        when time is null then 'broken'
        {% else %}
        {% if event.time and decision.time %}
        -- An export of events may reach back further than the log.
        when decisions.key is null and time < (select min(decided) from decisions) then 'older'
        {% endif %}
        when known.key is null
            or known.key not in (select key from (select {{ decision.key }} as key from logs) where key is not null)
            then 'orphan'
        {% endif %}
        when decisions.key is null then 'outside'
        {% if event.time %}when time is null then 'broken'{% endif %}
        when {{ latest }} < decided then 'early'
        {% if settings.window %}
        when time > decided + to_seconds({{ settings.window.total_seconds() }}) then 'late'
        {% endif %}
        when isfinite(0 {{ amounts | replace(',', ' +') }}) then 'counted'
        else 'broken'
    end as fate,
    if(name is null, copy, count(*) filter (copy = 1) over (partition by name)) > 1 as is_copy
from known
left join decisions on decisions.key = known.key;

select
    count(*) filter (fate not in ('outside', 'older') {{ "and fate != 'late'" if settings.by else '' }}) as events,
    {% for fate in ['counted', 'repeated', 'orphan', 'broken', 'early', 'late', 'outside'] %}
    count(*) filter (fate = '{{ fate }}') as {{ fate }},
    min(row_index) filter (fate = '{{ fate }}') as first_{{ fate }},
    {% endfor %}
    count(*) filter (fate = 'counted' and is_copy) as copied,
    min(row_index) filter (fate = 'counted' and is_copy) as first_copied
from attributed
