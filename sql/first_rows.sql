select {{ columns | map('identifier') | join(', ') }}
from {{ view }}
{% if limit %}limit {{ limit }}{% endif %}
