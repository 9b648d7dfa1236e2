plugins: [hooks.py]
params: {since: date, least: int, wanted: text}
vars: {least: 40, wanted: shipped}
discover:
  sources: [{files: ddl/*.sql}]
sources:
  raw.odd:
    key: [Id]
    columns:
      Id: uuid
      mood: {type: "enum('sad', 'glad')", nullable: false}
      Unit Price: {type: "decimal(4,3)", nullable: false, min: 0.5, max: 0.75}
      order: blob
      at: time
      wait: interval
      tags: "map(text, int)"
      points: "struct(x int, y double[])[]"
      tiny: {type: tinyint, nullable: false}
      huge: hugeint
      flags: bit
      pair: "int[2]"
      day: {type: date, nullable: false, min: 2001-01-01, max: 2001-12-31}
  raw.notes:
    key: [id]
    columns:
      id: int
      author: {type: int, nullable: false, references: legacy.people.id}
      code: {type: text, nullable: false, references: seed.rates.code}
      order_id: {type: int, nullable: false, references: clean.orders.id}
  legacy.*: {}
tables:
  seed.rates:
    create_action: {load_file: {source: seeds/rates.csv}}
    key: [code]
    columns: {code: text, rate: {type: double, nullable: false, min: 0.01}}
  seed.scores:
    create_action: {python: {query: select id from raw.customers, function: score}}
    key: [id]
    columns: {id: int, score: {type: int, min: 0, max: 10}}
  clean.parts:
    create_action: {multipart: {source: counts, using: [customer_id]}}
    key: [customer_id]
    columns: {customer_id: int, orders: bigint, tier: {nullable: false}}
  broken_contract.parts:
    create_action: {multipart: {source: counts, using: [customer_id]}}
    columns: {customer_id: int, orders: {nullable: false}, tier: text}
  clean.orders:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id, boxes from raw.orders
  clean.unique_column:
    key: [label]
    create_action:
      sql_query:
        query: |
          select label, 100 / capacity as x from erp.bins
  clean.composite_reference:
    key: [id]
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select id, b.label as x from erp.stock s left join erp.bins b using (site, bin)
  clean.checks_across_columns:
    columns: {x: {min: 0}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select 100 / (high - low) as y, closed - opened as x from erp.stock
  clean.one_to_one:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id, owner from erp.stock left join erp.locks on stock_id = id
  clean.odd_types:
    key: [Id]
    columns: {mood: {values: [sad, glad]}, Unit Price: {max: 0.75}, day: {max: 2001-12-31}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select *, 1 / "Unit Price" as x from raw.odd
  clean.loaded_rows:
    key: [id]
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select n.id, 1 / r.rate as x from raw.notes n left join seed.rates r using (code)
  clean.reference_to_a_built_table:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select o.boxes as x from raw.notes n left join clean.orders o on o.id = n.order_id
  clean.unread_references:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id, author from raw.notes
  clean.python_rows:
    columns: {x: {min: 0, max: 100}}
    create_action:
      sql_query:
        query: |
          select score * 10 as x from seed.scores
  clean.parameters:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id from raw.orders where ordered_at >= @since and units = @least and status = @wanted
  broken_key.half_a_reference:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id from erp.stock s join erp.bins b using (bin)
  division_by_zero.check_allows_zero:
    create_action:
      sql_query:
        query: |
          select high / low as x from erp.stock
  division_by_zero.python_rows:
    create_action:
      sql_query:
        query: |
          select 10 / score as x from seed.scores
  broken_contract.rate_may_be_missing:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select r.rate as x from raw.orders o left join seed.rates r on r.code = o.channel
  broken_contract.odd_types:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select tags['k'] as x, * from raw.odd where "order" is not null and "at" is not null and wait is not null
