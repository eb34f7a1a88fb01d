-- The rows that break a rule, each with the rest of its episode or slate.
create table quarantine as
with bad as (
    select * from {{ view }}
    where {% for rule in rules %}({{ rule.holds }}) is not true {{ 'or' if not loop.last }} {% endfor %}
)

select row_index from bad
{% if has_units %}
union
select row_index from {{ view }}
where unit in (select unit from bad union select unit from broken_units)
{% endif %};

select count(*) from quarantine
