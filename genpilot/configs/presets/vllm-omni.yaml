# It moves the generator to a server, and keeps its model, steps and size.
generator:
  base_url: http://127.0.0.1:8091/v1
  max_requests: 4
  hint: Start it with 'vllm serve MODEL --omni --port 8091'.
