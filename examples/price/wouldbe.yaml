# Delivery fees quoted at random within 3 of a list price, simulated by simulate.py.
#     uv run wouldbe run examples/price/wouldbe.yaml
name: delivery-fee
logs: logs.parquet

columns:
  action: fee
  density: 1 / 6  # uniform over a range of 6
  features: [km]

metrics:
  revenue: {column: fee * accepted}
  orders: {column: accepted, bounds: [0, 1]}

policies:
  by_distance: {sql: "4 + 0.45 * km"}
  one_more: {sql: "7 + 0.3 * km"}
  # No trip was ever quoted this much, so the log cannot say what it earns.
  premium: {always: 12}
