select *
from (select __place, {{ values | join(', ') }} from {{ view }})
where __place in ({{ row_indices | join(', ') }})
