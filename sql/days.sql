select __place as row_index, floor(epoch({{ time }}) / 86400)::bigint as day from {{ view }}
