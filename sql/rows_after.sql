-- How many rows are later than a time, and the first of them.
select count(*), min(__place)
from (select __place, {{ time }} as time from {{ view }})
where isfinite(time) and time > {{ after | literal }}
