-- Every text in the database's views that could name a file.
select distinct unnest(regexp_extract_all(sql, '[''"]([^''"]*[./][^''"]*)[''"]', 1))
from duckdb_views()
where not internal
