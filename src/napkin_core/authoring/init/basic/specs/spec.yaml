# yaml-language-server: $schema=schema.json
app_name: {{project_name}}

vars:
  start_date: 2024-01-01

# Each table is built from sql/<its name>.sql, unless create_action says otherwise.
# Declare tables that are already in your database under "sources".
tables:
  raw.orders:
    create_action:
      load_file: {source: ../seeds/orders.csv}
    key: [id]
    columns:
      id: int
      customer: {type: text, nullable: false}
      status: {type: text, values: [placed, paid, cancelled]}
      ordered_at: {type: timestamp, nullable: false}
      total: {type: "decimal(18,2)", nullable: false, min: 0}

  shop.paid_orders:
    target: view

  shop.daily_revenue:
    tags: [daily]
    key: [day]
    columns:
      day: date
      orders: bigint
      revenue: decimal
