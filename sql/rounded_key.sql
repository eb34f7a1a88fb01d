-- The first id beyond the integers that its float can tell apart, or written like 1.8E+18.
select min(__place)
from {{ view }}
{% if limit %}
where abs({{ key }}) >= {{ limit }}
{% else %}
where case when contains({{ key }}, '+') then regexp_full_match({{ key }}, '\d(\.\d+)?[eE]\+\d\d') end
{% endif %}
having count(*) > 0
