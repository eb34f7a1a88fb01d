describe select {{ columns }} from {{ relation }}
