-- A hash of each key, or 0 for a gap, on all rows or those of one shard. It only tells keys apart.
select __place{% for key in keys %}, if({{ key }} is null, 0, hash({{ key }}) | 1) as key{{ loop.index0 }}{% endfor %}
from {{ view }}
{% if shards > 1 %}
where __place in (select row_index from {{ mapped }} where split_hash % {{ shards }} = 0)
{% endif %}
