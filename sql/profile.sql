-- For each rule, how many rows break it or, with `examples`, the first few that do.
select
{% for rule in rules %}
    {% if examples %}
    min(row_index, {{ examples }}) filter (({{ rule.holds }}) is not true),
    {% else %}
    count_if(({{ rule.holds }}) is not true)::bigint,
    {% endif %}
{% endfor %}
from {{ view }}
