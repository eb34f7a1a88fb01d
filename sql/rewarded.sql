-- Each decision with its events' totals. They are summed in order, so that reruns agree exactly.
create table rewards as
select
    key as __key,
    {% for name, reward in settings.columns.items() %}
    {{ reward.aggregate }}(amount{{ loop.index0 }} order by time, amount{{ loop.index0 }}) as __reward{{ loop.index0 }},
    {% endfor %}
from attributed
where fate = 'counted'
group by key;

drop table attributed;

create view {{ view }} as
select
    {{ source }}.*,
    {% for name, reward in settings.columns.items() %}
    coalesce(__reward{{ loop.index0 }}, {{ reward.default | literal }}) as {{ name | identifier }},
    {% endfor %}
from {{ source }}
left join rewards on __key = {{ decision.key }}
