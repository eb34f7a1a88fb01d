-- Whether each column holds whole numbers alone, as ids with gaps do once saved as floats.
select {% for value in values %}bool_and({{ value }} = floor({{ value }}) or isnan({{ value }})), {% endfor %}
from (select * from {{ view }} limit {{ rows }})
