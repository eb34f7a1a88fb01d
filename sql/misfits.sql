-- The columns that hold a cell which this reading cannot take, or on which its rival differs.
with chosen as (
    select {% for name in columns %}{{ name | identifier }}, {% endfor %}
    from {{ table }}
)

select distinct __name
from chosen unpivot (__cell for __name in (*))
where case
    when {{ reading }}(__cell) is null then {{ 'true' if reading == 'as_blank' else 'not is_gap(__cell)' }}
    {% if rival %}else {{ reading }}(__cell) != {{ rival }}(__cell){% endif %}
end
