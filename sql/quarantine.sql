-- The rows that break a rule, each with the rest of its episode or slate.
with bad as (
    select * from {{ view }}
    where {{ rules | map(attribute='is_broken') | join(' or ') }}
)

select row_index from bad
{% if has_units %}
union
select row_index from {{ view }}
where unit in (select unit from bad union select unit from broken_units)
{% endif %}
