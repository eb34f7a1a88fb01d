select min(time), max(time)
from (select {{ time }} as time from {{ view }})
where isfinite(time) {% if until %}and time <= {{ until | literal }}{% endif %}
