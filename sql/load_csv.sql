-- Every cell as text, with nothing guessed.
create table cells as
select {% for name in names %}trimmed({{ name | identifier }}) as {{ name | identifier }}, {% endfor %}
from read_csv(
    {{ path | literal }},
    columns = { {% for name in names %}{{ name | literal }}: 'VARCHAR', {% endfor %} },
    delim = {{ delimiter | literal }}, quote = '"', escape = '"', new_line = '\n',
    header = false, auto_detect = false, strict_mode = true, hive_partitioning = false
)
