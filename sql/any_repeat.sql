select key
from (select {{ key }} as key from {{ view }})
where key is not null
group by key
having count(*) > 1
limit 1
