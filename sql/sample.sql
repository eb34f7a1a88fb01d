select * from {{ mapping.view }} where split_hash <= {{ top }} order by {{ mapping.order | join(', ') }}
