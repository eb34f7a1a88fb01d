-- The first row of each unit or cluster, with sums over all its rows, taken in a fixed order.
create table {{ view }} as
with steps as (
    select *,
        count(*) over (partition by {{ by }}) as size,
        row_number() over (partition by {{ by }} order by {{ (order + ['row_index']) | join(', ') }}) as place,
        {{ 'min(step) over (partition by unit)' if 'step' in mapped else 0 }} as first_step
    from {{ mapped.view }}
),

totals as (
    select
        arg_min(row_index, place) as __place,
        {% for name, value in sums.items() %}
        sum(({{ value }})::double order by row_index) as {{ name | identifier }},
        {% endfor %}
    from steps
    group by {{ by }}
)

select * from {{ source }} join totals using (__place)
