-- How a mapped value becomes a number, a label or a time. What cannot becomes null.
create macro text_number(x) as
    coalesce(try_cast(x as double), try_cast(trim(x) as boolean)::double);

create macro number_label(x) as
    case when x = trunc(x) and abs(x) < 1e18 then x::bigint::varchar
         when not isnan(x) then x::varchar end;

create macro text_time(x) as
    case when x like '____-%' then in_utc(try_cast(x as timestamptz)) end;

-- 20250131, or an epoch whose size tells its unit.
create macro number_time(x) as
    case when x between 19000101 and 29991231 then try_strptime(x::bigint::varchar, '%Y%m%d')
         when x between 1e8 and 1e11 then make_timestamp((x * 1e6)::bigint)
         when x between 1e11 and 1e14 then make_timestamp((x * 1e3)::bigint)
         when x between 1e14 and 1e17 then make_timestamp(x::bigint)
         when x between 1e17 and 1e20 then make_timestamp((x / 1e3)::bigint) end;
