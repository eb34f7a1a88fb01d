-- The mean of a time that every row has, and that spans from a day to a year; else no row.
-- Dates of birth span more.
select avg(epoch(moment))
from (select {{ time }} as moment from {{ view }})
having count(*) filter (isfinite(moment)) = count(*)
    and epoch(max(moment)) - epoch(min(moment)) between 86400 and 366 * 86400
