-- An episode or slate is in the window if it began there. An episode still going at the window's
-- end is cut. Rows without a time stay, so that validation can refuse them.
create view {{ view }} as
{% if not period %}
select *, false as __cut from {{ source }}
{% else %}
with timed as (
    select *, {{ time }} as __time,
    {% if unit %}
        min(__time) over unit as __began,
        max(__time) over unit > {{ period.end | literal }} as __cut
    from {{ source }}
    window unit as (partition by {{ unit }})
    {% else %}
        __time as __began, false as __cut
    from {{ source }}
    {% endif %}
)

select * exclude (__time, __began)
from timed
where coalesce(
    {{ '__time' if is_episode else '__began' }} <= {{ period.end | literal }}
    {% if period.start %}and __began > {{ period.start | literal }}{% endif %},
    true
)
{% endif %}
