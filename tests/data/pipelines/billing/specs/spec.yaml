app_name: billing
backend: Postgres
db_url: postgresql://localhost/billing

sources:
  app.accounts:
    key: [id]
    columns:
      id: bigint
      name: {type: text, nullable: false}
      region: {type: text, values: [emea, amer, apac]}
      is_internal: boolean
      created_at: {type: timestamptz, nullable: false}
  app.plan_prices:
    key: [plan, currency]
    columns:
      plan: {type: text, values: [starter, team, enterprise]}
      currency: {type: text, values: [EUR, USD]}
      seat_price: {type: "numeric(10,2)", nullable: false, min: 0}
  app.subscriptions:
    key: [id]
    columns:
      id: bigint
      account_id: {type: bigint, nullable: false, references: app.accounts.id}
      plan: {type: text, nullable: false, values: [starter, team, enterprise]}
      currency: {type: text, nullable: false, values: [EUR, USD]}
      seats: {type: integer, nullable: false, min: 0, max: 5000}
      discount_pct: {type: integer, min: 0, max: 100}
      state: {type: text, nullable: false, values: [trialing, active, past_due, canceled]}
      started_on: {type: date, nullable: false}
  app.invoices:
    key: [id]
    columns:
      id: bigint
      subscription_id: {type: bigint, references: app.subscriptions.id}
      status: {type: text, nullable: false}
      issued_at: {type: timestamp, nullable: false}
  app.invoice_lines:
    key: [invoice_id, line_no]
    columns:
      invoice_id: {type: bigint, references: app.invoices.id}
      line_no: integer
      kind: {type: text, nullable: false, values: [seats, usage, tax]}
      amount: {type: "numeric(12,2)", nullable: false, min: 0}
  app.refunds:
    key: [id]
    columns:
      id: bigint
      invoice_id: {type: bigint, references: app.invoices.id}
      amount: {type: "numeric(12,2)", nullable: false, min: 0}
      refunded_at: {type: timestamp, nullable: false}
  app.api_calls:
    key: [id]
    columns:
      id: bigint
      account_id: {type: bigint, nullable: false, references: app.accounts.id}
      http_status: {type: integer, nullable: false, min: 100, max: 599}
      called_at: {type: timestamp, nullable: false}

tables:
  billing.customers:
    target: view
    key: [account_id]
    columns:
      account_id: bigint
      name: {nullable: false}
      region: {nullable: false, values: [emea, amer, apac, unknown]}
  billing.subscriptions:
    key: [subscription_id]
    extra_columns: true
    columns:
      subscription_id: bigint
      stage: {nullable: false, values: [trial, paying, lost]}
      mrr: {nullable: false, min: 0}
  billing.current_plans:
    key: [account_id]
    extra_columns: true
    columns: {account_id: bigint, plan: {nullable: false}}
  billing.invoice_totals:
    key: [invoice_id]
    extra_columns: true
    columns:
      invoice_id: bigint
      total: {nullable: false, min: 0}
      tax: {nullable: false}
      owed: {nullable: false, min: 0}
  billing.invoices:
    create_action:
      incremental_by_pk: {source: billing/invoices.sql, timestamp_column: issued_at}
    key: [invoice_id]
  billing.ledger:
    key: [entry_kind, entry_id]
    extra_columns: true
    columns:
      entry_kind: {values: [invoice, refund]}
      entry_id: bigint
      booked_on: {type: date, nullable: false}
  billing.daily_usage:
    create_action:
      incremental_by_time:
        {source: billing/daily_usage.sql, timestamp_column: day, start_date: 2024-01-01, lookback_days: 2}
    key: [account_id, day]
    extra_columns: true
    columns:
      account_id: bigint
      day: date
      error_rate: {nullable: false, min: 0, max: 1}
  billing.server_errors:
    create_action:
      incremental_append: {source: billing/server_errors.sql, timestamp_column: called_at}
  billing.heavy_users:
    key: [account_id]
    extra_columns: true
    columns:
      account_id: bigint
      active_days: {min: 2}
  billing.never_invoiced:
    key: [subscription_id]
  billing.region_revenue:
    key: [region]
    extra_columns: true
    columns:
      region: text
      share: {min: 0, max: 1}
