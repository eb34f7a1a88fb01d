select {{ label }}, count(*) from {{ view }} group by 1 limit {{ limit }}
