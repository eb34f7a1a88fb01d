select {% for column in columns %}{{ column }} as c{{ loop.index0 }}, {% endfor %}
from {{ view }}
