select * {% if 'id' in mapping %}exclude (id){% endif %}
from {{ mapping.view }}
{% if shards > 1 %}where split_hash % {{ shards }} = {{ shard }}{% endif %}
