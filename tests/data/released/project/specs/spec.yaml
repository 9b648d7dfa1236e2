app_name: shop
plugins: [prices.py]
sources:
  orders: {columns: {id: int, day: date, cents: int}}
tables:
  seed:
    create_action: {load_file: {source: ../seed.csv}}
    columns: {id: int, name: text}
    update_strategy: [if_changed]
  names:
    create_action: {sql_query: {query: select name from seed}}
    target: view
    update_strategy: [if_changed]
  counted:
    create_action: {sql_query: {query: "select count(*) as n from names"}}
    update_strategy: [with_dependency]
  priced:
    create_action: {python: {function: price, query: select id from seed}}
    columns: {cents: int}
    update_strategy: [if_changed]
  seen:
    create_action: {incremental_append: {query: "select max(id) as id from orders"}}
    update_strategy: [if_changed]
  daily:
    create_action:
      incremental_by_time:
        query: select id, day, cents from orders where day >= '{{ cutoff }}'
        timestamp_column: day
        lookback_days: 1
    key: [id]
    update_strategy: [if_changed]
  staged:
    create_action:
      incremental_by_time: {query: "select day, cents from orders", timestamp_column: day}
    update_strategy: [if_changed]
