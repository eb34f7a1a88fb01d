create view {{ view }} as select * from {{ source }}
