app_name: shop
parser_dialect: postgres
sources:
  orders: {columns: {id: int, day: date, cents: int}}
tables:
  halves:
    create_action:
      sql_query: {query: "select id, cents / id as share from orders where 'a' like 'a%'"}
    update_strategy: [if_changed]
