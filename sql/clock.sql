-- The days that a time spans, if every row has it and they are 1 to 92; else no row.
-- Dates of signing up, of a last order or of birth mostly span more.
select (epoch(max(moment)) - epoch(min(moment))) / 86400 as days
from (select {{ time }} as moment from {{ view }})
having count(*) filter (isfinite(moment)) = count(*) and days between 1 and 92
