select epoch(min(time)) as began, epoch(max(time)) as ended
from {{ view }}
where time <= {{ as_of | literal }}
group by unit
order by all
