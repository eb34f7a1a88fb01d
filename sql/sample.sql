select * from {{ mapping.view }} where draw <= {{ top }} order by {{ mapping.order | join(', ') }}
