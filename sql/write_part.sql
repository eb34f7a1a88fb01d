copy (
    select
    {% for name in readings.columns %}
        {{ readings.chosen.get(name, '') }}({{ name | identifier }}) as {{ name | identifier }},
    {% endfor %}
    from cells
) to {{ path | literal }} (format parquet, dictionary_size_limit 4096)
