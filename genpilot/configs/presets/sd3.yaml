# Gated. The limit is T5's.
generator:
  model: stabilityai/stable-diffusion-3-medium-diffusers
  dtype: bfloat16
  steps: 28
  guidance: 7.0
  width: 1024
  height: 1024
  token_limit: 256
  batch_size: 4
