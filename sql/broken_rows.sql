-- For each rule, how many rows break it, and the first few that do.
select
{% for rule in rules %}
    (count(*) filter ({{ rule.is_broken }}), min(row_index, {{ examples }}) filter ({{ rule.is_broken }})),
{% endfor %}
from {{ view }}
