# One of 600 books is featured on each visit, simulated by simulate.py.
#     uv run wouldbe run examples/catalogue/wouldbe.yaml
name: featured-book
logs: logs.parquet

columns:
  action: book
  propensity: 1 / 600
  features: [reader]

catalogue:
  source: items.csv
  embedding: [genre]  # `mips` pools a genre's books: compare its interval with that of `ips`

metrics:
  clicks: {column: click, bounds: [0, 1]}

policies:
  by_reader: {sql: "case reader when 'commuter' then 0 when 'student' then 3 else 2 end"}
  one_cookbook: {always: 4}
