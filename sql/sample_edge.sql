-- The smallest draw that takes in enough rows and enough clusters.
select greatest(
    (select max(draw) from (select draw from {{ view }} order by draw limit {{ rows }})),
    (select max(draw) from (select distinct draw from {{ view }} order by draw limit {{ clusters }}))
)
