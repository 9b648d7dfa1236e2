# Each other YAML file here is merged over this one. A table under `clean` must pass every check.
# Any other must fail with the code that the first part of its name spells.
sql_folder: parts
sources:
  raw.customers:
    key: [id]
    columns:
      id: int
      name: text
      email: {type: text, nullable: false}
      login: {type: text, nullable: false}
      country: text
      tier: {type: text, nullable: false, values: [free, pro]}
      referrer_id: {type: int, references: raw.customers.id}
      born: date
  raw.orders:
    key: [id]
    columns:
      id: int
      customer_id: {type: int, nullable: false, references: raw.customers.id}
      status: text
      channel: text
      coupon: text
      is_gift: boolean
      total: "decimal(12,2)"
      weight: {type: float, nullable: false}
      units: {type: int, nullable: false, min: 0}
      boxes: {type: int, nullable: false, min: 1, max: 20}
      ordered_at: {type: timestamp, nullable: false}
      shipped_at: timestamp
  raw.payments:
    key: [id]
    columns:
      id: int
      order_id: {type: int, nullable: false, references: raw.orders.id}
      amount: {type: "decimal(12,2)", nullable: false}
      method: text
      paid_at: {type: timestamp, nullable: false}
  raw.changes:
    key: [change_id]
    columns:
      change_id: bigint
      item_id: {type: int, nullable: false}
      state: text
      payload: json
      raw_number: text
      raw_day: text
      changed_at: {type: timestamptz, nullable: false}
