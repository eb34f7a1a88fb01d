drop table first_cells;
drop {{ 'table' if keep else 'view' }} cells;
reset disabled_optimizers;
