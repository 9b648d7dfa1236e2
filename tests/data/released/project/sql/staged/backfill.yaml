2024-06-01:
  start_date: 2024-03-01
  end_date: 2024-03-02
  reason: New prices
  watchers: [ann@example.org]
  status: Initiate
