-- The first row of each unit or cluster, with sums over all its rows, taken in a fixed order.
create table {{ view }} as
with steps as (
    select *,
        count(*) over (partition by {{ by }}) as size,
        row_number() over (partition by {{ by }} order by {{ (order + ['row_index']) | join(', ') }}) as place,
        {{ 'min(step) over (partition by unit)' if 'step' in mapped else 0 }} as first_step
    from {{ mapped.view }}
),

-- One sort serves every sum.
lists as (
    select
        arg_min(row_index, place) as __place,
        list([{% for value in sums.values() %}({{ value }})::double, {% endfor %}] order by row_index) as rows
    from steps
    group by {{ by }}
),

totals as (
    select __place,
        {% for name in sums %}
        list_sum([terms[{{ loop.index }}] for terms in rows]) as {{ name | identifier }},
        {% endfor %}
    from lists
)

select * from {{ source }} join totals using (__place)
