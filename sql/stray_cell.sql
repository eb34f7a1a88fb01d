-- The first cell that keeps a column of numbers from being one.
select min(__place), arg_min({{ cell }}, __place)
from {{ view }}
where try_cast({{ cell }} as double) is null and {{ cell }} is not null
having count(*) between 1 and (select count({{ cell }}) / 2 from {{ view }})
