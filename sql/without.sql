create view {{ view }} as
select * from {{ source }} where __place not in (select row_index from {{ table }})
