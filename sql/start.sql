set global TimeZone = 'UTC';

-- As a cast to timestamp, but without the calendar's cost.
create or replace macro in_utc(x) as make_timestamp(epoch_us(x));
