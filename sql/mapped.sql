-- The config's columns, with a seeded hash of each row's key in `split_hash`.
create {{ 'table' if keep else 'view' }} {{ view }} as
with
{% for join in joins %}
joined{{ loop.index0 }} as (
    select
        __key{{ loop.index0 }},
        count(*) as __versions{{ loop.index0 }},
        {% for column in join.columns %}
        {{ 'list' if join.is_long else 'first' }}({{ column }}) as __{{ column }},
        {% endfor %}
    from (
        select distinct
            {{ join.key }} as __key{{ loop.index0 }},
            {% for column, value in join.columns.items() %}{{ value }} as {{ column }}, {% endfor %}
        from {{ join.relation.view }}
    )
    group by 1
),
{% endfor %}

mapped as (
    select
        __place as row_index,
        {% for column, value in columns.items() %}{{ value }} as {{ column }},
        {% endfor %}
        {% for join in joins %}__versions{{ loop.index0 }} as versions{{ loop.index0 }},{% endfor %}
    from {{ log }}
    {% for join in joins %}
    left join joined{{ loop.index0 }} on __key{{ loop.index0 }} = {{ id }}
    {% endfor %}
),

-- 7 and '7' hash alike. DuckDB's own hash() may change between versions; this cannot.
numbered as (
    select * exclude (key), ((
        {% if key_is_integer %}
        key
        {% else %}
        case when try_cast(key as bigint)::varchar = key then key::bigint
             else (md5_number_lower(key) >> 1)::bigint end
        {% endif %}
        & 9223372036854775807) % {{ hash.prime }})::ubigint as x
    from mapped
)

{% set a, b, c, d = hash.coefficients %}
{% set p = hash.prime ~ '::ubigint' %}
select * exclude (x),
    (((({{ a }}::ubigint * x + {{ b }}::ubigint) % {{ p }} * x + {{ c }}::ubigint) % {{ p }} * x
        + {{ d }}::ubigint) % {{ p }})::bigint as split_hash
from numbered
{% if keep %}order by {{ order | join(', ') }}{% endif %}
