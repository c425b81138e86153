# It moves the generator to a server, and keeps its model, steps and size.
generator:
  base_url: http://127.0.0.1:30010/v1
  max_requests: 4
