read_json(
    {{ path | unglobbed | literal }}, format = 'auto', records = true, hive_partitioning = false,
{% if types %}
    columns = { {% for name, type in types.items() %}{{ name | literal }}: {{ type | literal }}, {% endfor %} }
{% else %}
    sample_size = -1, map_inference_threshold = -1, field_appearance_threshold = 0
{% endif %}
)
