-- Some of the user's own columns, by row index.
select __place{% for name, value in columns.items() %}, {{ value }} as {{ name | identifier }}{% endfor %}
from {{ view }}
order by __place
{% if not with_rows %}limit 0{% endif %}
