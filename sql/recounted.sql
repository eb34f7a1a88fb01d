-- Adds `label`: a metric counted in another way, with any costs left on every row.
-- `share` is how much of its own value a row keeps.
create view {{ view }} as
with inputs as (
    select *, {{ gross }} as __gross, {{ way.key }} as __key, {{ way.order or 0 }} as __order
    from {{ source }}
),

shares as (
    select *,
        {% if way.how in ('tracked', 'events') %}
        (not __key)::double
        {% elif way.how == 'rises' %}
        1
        {% elif way.order %}
        (__order = max(__order) over (partition by __key))::double
        {% else %}
        if(__key is null, 1, 1 / count(*) over (partition by __key))
        {% endif %} as {{ share }}
    from inputs
)

select * exclude (__gross, __key, __order),
    {{ net }} - __gross * (1 - {{ share }})
    {% if way.how == 'rises' %}
    - lag(__gross, 1, 0) over (partition by __key order by __order, __place)
    {% endif %} as {{ label }}
from shares
