-- The smallest split_hash that takes in enough rows and enough clusters.
select greatest(
    (select max(split_hash) from (select split_hash from {{ view }} order by split_hash limit {{ rows }})),
    (select max(split_hash) from (select distinct split_hash from {{ view }} order by split_hash limit {{ clusters }}))
)
