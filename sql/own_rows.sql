-- The user's own columns, for a share of the clusters.
select __place, {{ columns | map('identifier') | join(', ') }}
from {{ view }}
{% if share < 1 %}
where __place in (select place from {{ coded }} where draw < {{ share }} * 2 ** 32)
{% endif %}
order by __place
