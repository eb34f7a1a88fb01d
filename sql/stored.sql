-- The path of a part. DuckDB names its temporary folder after the file that it opened, so the views
-- find their parts wherever the store is moved. Attached to another database, they use the first path.
create macro opened_file() as regexp_replace(current_setting('temp_directory'), '\.tmp(\?|$)', '\1');

create macro stored(name) as regexp_replace(
    if(
        suffix(opened_file(), 'snapshot.duckdb'),
        regexp_replace(opened_file(), 'snapshot.duckdb$', '../../parts/'),
        {{ folder | literal }} || '/'
    ),
    '[\[?*]', '[\0]', 'g'
) || name;
