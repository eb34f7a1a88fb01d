-- Some of the user's own columns, by row index.
select __place{% for column in columns %}, {{ column | identifier }}{% endfor %}
from {{ view }}
order by __place
{% if not with_rows %}limit 0{% endif %}
