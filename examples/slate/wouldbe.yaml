# A front page of three stories out of five, simulated by simulate.py.
#     uv run wouldbe run examples/slate/wouldbe.yaml
name: front-page
logs: logs.parquet

columns:
  slate: page
  position: position
  action: story
  propensity: p_given_above
  marginal_propensity: p_at_position  # optional; it adds iips and sniips
  features: [reader]

reward_depends_on: above  # readers go down the page, and some leave after a click

metrics:
  clicks: {column: click, bounds: [0, 1]}  # values and gains are per page

policies:
  ranker: {column: ranker_story, held_out: true}  # the story that it would put at this position
  soft_news: {sql: "case position when 1 then 'weather' when 2 then 'culture' else 'money' end"}
  shuffle: {uniform: true}
