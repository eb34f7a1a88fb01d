-- The keys of all records. One that is no object counts, so that reading it fails.
select distinct unnest(if(json_type(json) = 'OBJECT', json_keys(json), ['']))
from read_json_objects({{ path | unglobbed | literal }}, format = 'auto', hive_partitioning = false)
order by 1
