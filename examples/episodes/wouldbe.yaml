# Support conversations of one to five turns, simulated by simulate.py.
#     uv run wouldbe run examples/episodes/wouldbe.yaml
name: support-conversations
logs: logs.csv

columns:
  episode: conversation
  step: turn
  action: move
  logging_probs: "p_{action}"
  features: [stage]

metrics:
  margin: {column: margin}  # 10 for a solved case, less the cost of each move

policies:
  # Earns nothing on its first turn, which a one-step analysis would hold against it.
  ask_first: {sql: "case when stage = 'vague' then 'ask' else 'suggest' end"}
  always_suggest: {always: suggest}
  # The logger never hands a frustrated customer over, so the log cannot say what that earns.
  rescue:
    sql: "case stage when 'vague' then 'ask' when 'understood' then 'suggest' else 'hand_over' end"
