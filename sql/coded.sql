-- Labels become codes, so that no text reaches the statistics.
create view {{ view }} as
select *
{% if codes %}
    replace ({% for column, code in codes.items() %}{{ code }} as {{ column }}, {% endfor %})
{% endif %}
from {{ mapped }}
