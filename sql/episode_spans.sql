-- `clock` is SQL that stands in for the decisions' time, where none is mapped.
select epoch(min(time)) as began, epoch(max(time)) as ended, count(*) as steps
{% if clock %}
from (select row_index, unit from {{ mapping.view }})
join (select __place as row_index, {{ clock }} as time from {{ mapping.log.view }}) using (row_index)
{% else %}
from {{ mapping.view }}
where time <= {{ as_of | literal }}
{% endif %}
group by unit
order by all
