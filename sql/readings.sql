-- The ways to read a cell of text. Each gives null for a cell that is not of its kind.

-- trim() is slow, and most cells need none.
create macro trimmed(x) as
    case when x between '!' and '~' and not suffix(x, ' ') and not suffix(x, chr(160)) then x
         else nullif(trim(x), '') end;

-- These are gaps only among numbers, times and booleans: in text, NA may be North America.
create macro is_gap(x) as
    lower(x) in ('na', 'n/a', 'n.a.', 'nan', 'nat', 'null', '#n/a', '<na>', '\n', '-', '–', '—');

create macro as_blank(x) as null;

create macro as_gap(x) as null;

create macro as_integer(x) as
    case when try_cast(x as bigint)::varchar = x then try_cast(x as bigint) end;

-- Codes stay text: 007, 1_2, and digits too many for a double to keep.
create macro as_plain_number(x) as
    case when not (x >= '00' and x < '0:') and not contains(x, '_')
              and (strlen(x) < 16 or contains(x, '.'))
         then try_cast(x as double) end;

-- Without currency signs and spaces; (5) and 5- are -5, and 5% is 5e-2.
create macro bare(x) as
    x.regexp_replace('[\p{Sc}\p{Zs}''’]', '', 'g').regexp_replace('^\((.*)\)$', '-\1')
     .regexp_replace('^(.*\d)-$', '-\1').replace('−', '-').replace('%', 'e-2');

create macro as_point_number(x) as coalesce(
    as_plain_number(x),
    case when regexp_full_match(bare(x), '[+-]?([1-9]\d{0,2}(,\d{2,3})*,\d{3}|[1-9]\d{0,14}|0)?(\.\d+)?([eE][+-]?\d+)?')
         then try_cast(bare(x).replace(',', '') as double) end
);

create macro as_comma_number(x) as
    case when regexp_full_match(bare(x), '[+-]?([1-9]\d{0,2}(\.\d{3})+|[1-9]\d{0,14}|0)(,\d+)?([eE][+-]?\d+)?')
         then try_cast(bare(x).replace('.', '').replace(',', '.') as double) end;

-- For files that differ in their decimal mark, where no cell can be read in two ways.
create macro as_either_number(x) as
    case when (as_point_number(x) != as_comma_number(x)) is not true
         then coalesce(as_point_number(x), as_comma_number(x)) end;

create macro as_boolean(x) as
    case lower(x) when 'true' then true when 'false' then false end;

create macro as_date(x) as
    case when x like '____-__-__' then try_cast(x as date) end;

create macro as_plain_time(x) as
    case when x like '____-__-__%' and not regexp_matches(x[12:], '[^\d:.]') then try_cast(x as timestamp) end;

create macro as_utc_time(x) as
    case when x like '____-__-__%' and regexp_matches(x, ':[\d.]+(Z| UTC|\+00(:?00)?)$') then try_cast(x as timestamp) end;

create macro as_offset_time(x) as
    case when x like '____-%-%' or x like '____/%/%' then in_utc(try_cast(x as timestamptz)) end;

-- The time as written, without the offset or the zone's name that follows it.
create macro clock_time(x) as
    try_cast(regexp_replace(x, '(:[\d.]+) ?([+-][\d:]+|[A-Za-z][\w/+-]*)$', '\1') as timestamp);

-- As a label, 17.0 is 17: pandas writes integers so in a file that has a gap.
create macro number_spelling(x) as
    case when suffix(x, '0') then regexp_replace(x, '^(-?\d+)\.0+$', '\1') else x end;

{% macro parsed(dates) %}
    case when regexp_matches(x, '\d.*\d') then nullif(greatest(try_strptime(x, [
        {%- for date in dates %}
        {%- for clock in ['', ' %H:%M', ' %H:%M:%S', ' %H:%M:%S.%f', ' %I:%M %p', ' %I:%M:%S %p'] %}
            '{{ date }}{{ clock }}',
        {%- endfor %}
        {%- endfor %}
    ]), timestamp '1900-01-01'), timestamp '1900-01-01') end
{% endmacro %}

create macro as_time(x) as coalesce(
    as_offset_time(x),
    case when x like '__.__.__' or x like '__.__.__ %' then {{ parsed(['%d.%m.%y']) }} end,
    {{ parsed(['%d.%m.%Y', '%Y.%m.%d', '%d %b %Y', '%d %B %Y', '%d-%b-%y', '%d-%b-%Y', '%b %d, %Y',
               '%B %d, %Y', '%b %d %Y', '%Y-%m-%d']) }}
);

-- A spreadsheet may have rewritten the dates of only some files.
create macro as_month_first(x) as coalesce({{ parsed(['%m/%d/%y', '%m/%d/%Y', '%m-%d-%Y']) }}, as_time(x));

create macro as_day_first(x) as coalesce({{ parsed(['%d/%m/%y', '%d/%m/%Y', '%d-%m-%Y']) }}, as_time(x));
