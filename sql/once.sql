-- Adds columns that read `__once`, which sums to 1 in each unit: on its last step, or evenly.
create view {{ view }} as
with shares as (
    select * exclude (__unit),
        {% if step %}
        ({{ step }} = max({{ step }}) over (partition by __unit))::double
        {% else %}
        1 / count(*) over (partition by __unit)
        {% endif %} as __once
    from (select *, {{ key }} as __unit from {{ source }})
)

select *, {% for name, value in columns.items() %}{{ value }} as {{ name | identifier }}, {% endfor %}
from shares
