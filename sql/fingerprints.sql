-- For each file, a hash of its rows in their order, and whether they differ from one another.
with files as (select unnest({{ starts | literal }}) as start),

hashed as (select __place, hash({{ columns | map('identifier') | join(', ') }}) as content from {{ view }})

select sum(hash(__place - start || ' ' || content)), min(content) != max(content)
from hashed asof join files on __place >= start
group by start
order by start;
