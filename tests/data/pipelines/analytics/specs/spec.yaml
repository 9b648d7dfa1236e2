app_name: analytics
backend: BigQuery
db_url: bigquery://example-project
params: {day: date}

sources:
  raw.users:
    key: [user_id]
    columns:
      user_id: string
      profile: "struct<country string, birth_year int64>"
      experiments: "array<struct<name string, arm string>>"
      signed_up_at: {type: timestamp, nullable: false}
  raw.events:
    key: [event_id]
    columns:
      event_id: string
      user_id: {type: string, references: raw.users.user_id}
      name: {type: string, nullable: false}
      platform: {type: string, nullable: false, values: [ios, android, web]}
      params: "array<struct<key string, value string>>"
      occurred_at: {type: timestamp, nullable: false}
  raw.orders:
    key: [store, order_no]
    columns:
      store: {type: string, values: [app_store, play, stripe]}
      order_no: int64
      user_id: {type: string, nullable: false, references: raw.users.user_id}
      currency: {type: string, nullable: false}
      items: "array<struct<sku string, quantity int64, price numeric>>"
      placed_at: {type: timestamp, nullable: false}
  raw.rates:
    key: [currency, day]
    columns:
      currency: string
      day: date
      per_usd: {type: numeric, nullable: false, min: 0.0001}
  raw.ratings:
    key: [rating_id]
    columns:
      rating_id: int64
      user_id: {type: string, references: raw.users.user_id}
      stars: {type: int64, nullable: false, min: 1, max: 5}
      rated_at: {type: timestamp, nullable: false}

tables:
  analytics.users:
    key: [user_id]
    extra_columns: true
    columns:
      user_id: string
      country: {type: string, nullable: false}
      generation: {nullable: false, values: [older, millennial, younger, unknown]}
  analytics.events:
    create_action:
      incremental_append: {source: analytics/events.sql, timestamp_column: occurred_at}
    key: [event_id]
    extra_columns: true
    columns:
      event_id: string
      channel: {nullable: false, values: [mobile, web]}
  analytics.daily_active:
    create_action:
      incremental_by_time:
        {source: analytics/daily_active.sql, timestamp_column: day, start_date: 2024-03-01, date_parameter: day}
    key: [day, channel]
    extra_columns: true
    columns:
      day: date
      channel: string
      conversion: {min: 0, max: 1}
  analytics.last_seen:
    create_action:
      incremental_by_pk: {source: analytics/last_seen.sql, timestamp_column: seen_at}
    key: [user_id]
  analytics.orders:
    key: [store, order_no]
    extra_columns: true
    columns:
      store: string
      order_no: int64
      n_items: {nullable: false}
      usd: {nullable: false}
  analytics.order_gaps:
    key: [store, order_no]
    extra_columns: true
    columns:
      store: string
      order_no: int64
      days_since_previous: {nullable: false, min: 0}
  analytics.satisfaction:
    key: [country]
    extra_columns: true
    columns:
      country: string
      score: {nullable: false, min: 0, max: 100}
  analytics.audiences:
    key: [user_id]
    columns:
      user_id: string
      audience: {nullable: false, values: [buyer, window_shopper]}
