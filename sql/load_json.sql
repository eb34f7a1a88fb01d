create table cells as
select
{% for key, type in types.items() %}
    {% if type == 'VARCHAR' %}trimmed(#{{ loop.index }}){% else %}#{{ loop.index }}{% endif %}
        as {{ names[loop.index0] | identifier }},
{% endfor %}
from {{ scan }}
