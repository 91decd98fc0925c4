full:
  paths: [/prof]
  storage: file_storage
  start_at: end
  service_name: chat
  instance: big-model
  clock_offsets: {decode-0.pods: -12ms}
  span_attributes: [layer]
  poll_interval: 100ms
  lateness: 2s
  batch_rows: 100
  shutdown_timeout: 5s
wrong:
  paths: []
  start_at: middle
  poll_interval: 0s
  lateness: 1ms
  batch_rows: 0
  shutdown_timeout: -1s
