# The guard benchmark's agent: the strongest text model that runs on a laptop's CPU in good time.
agent:
  model: HuggingFaceTB/SmolLM2-1.7B-Instruct
  engine: transformers
  prefix_cache: 4096
roles:
  # It repeats itself until a list is full.
  decompose: {max_items: 4}
  question: {max_items: 8}
