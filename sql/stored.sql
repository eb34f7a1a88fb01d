-- The path of a part. DuckDB names its temporary folder after the file that it opened, so the views
-- find their parts wherever the store is moved. Attached to another database, they use the first path.
create macro stored(name) as regexp_replace(
    if(
        suffix(current_setting('temp_directory'), 'snapshot.duckdb.tmp'),
        regexp_replace(current_setting('temp_directory'), 'snapshot.duckdb.tmp$', '../../parts/'),
        {{ folder | literal }} || '/'
    ),
    '[\[?*]', '[\0]', 'g'
) || name;
