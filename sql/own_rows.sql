-- The user's own columns, for a share of the clusters.
select __place, {{ columns | map('identifier') | join(', ') }}
from {{ view }}
{% if share < 1 %}
where __place in (select row_index from {{ coded }} where split_hash < {{ share }} * 2 ** 32)
{% endif %}
order by __place
