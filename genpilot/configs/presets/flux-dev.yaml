# Gated, and not licensed for commercial use. The limit is T5's.
generator:
  model: black-forest-labs/FLUX.1-dev
  dtype: bfloat16
  steps: 28
  guidance: 3.5
  width: 1024
  height: 1024
  token_limit: 512
  batch_size: 4
