-- The text of many files as one table, for choosing how to read each column.

-- This optimizer would run the readings' slow fallbacks on every cell.
set disabled_optimizers = 'common_subexpressions';

create {{ 'table' if keep else 'view' }} cells as
{% for scan in scans %}
{% if not loop.first %}union all{% endif %}
select
    {% for key in keys %}
    {{ scan.cells[key].sql if key in scan.cells else 'null' }}::varchar as {{ key | identifier }},
    {% endfor %}
from {{ scan.source }}
{% endfor %};

create table first_cells as from cells limit {{ head }};
