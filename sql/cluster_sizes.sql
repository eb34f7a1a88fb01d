-- There are more pairs than units if a unit spans two clusters.
with pairs as (select distinct {{ cluster }} as cluster, {{ unit }} as unit from {{ view }})

select count(distinct cluster), count(distinct unit), count(*)
from pairs
where cluster is not null
