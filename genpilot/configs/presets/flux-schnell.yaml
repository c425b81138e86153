# Gated. The limit is T5's: CLIP's 77 tokens only feed the pooled vector.
generator:
  model: black-forest-labs/FLUX.1-schnell
  dtype: bfloat16
  steps: 4
  guidance: 0
  width: 1024
  height: 1024
  token_limit: 256
  batch_size: 4
