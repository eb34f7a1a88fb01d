copy (
    select
    {% for key, type in types.items() %}
        {% if type == 'VARCHAR' %}trimmed(#{{ loop.index }}){% else %}#{{ loop.index }}{% endif %}
            as {{ names[loop.index0] | identifier }},
    {% endfor %}
    from {{ scan }}
) to {{ path | literal }} (format parquet, dictionary_size_limit 4096)
