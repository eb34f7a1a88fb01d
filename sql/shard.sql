select * {% if 'id' in mapping %}exclude (id){% endif %}
from {{ mapping.view }}
{% if shards > 1 %}where draw % {{ shards }} = {{ shard }}{% endif %}
