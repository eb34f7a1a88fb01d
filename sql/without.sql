create view {{ view }} as
select * from {{ source }} where __place not in (select place from {{ table }})
