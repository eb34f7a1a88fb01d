select distinct unnest(json_keys(json))
from read_json_objects({{ path | unglobbed | literal }}, format = 'auto', hive_partitioning = false)
order by 1
