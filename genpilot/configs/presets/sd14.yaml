# Its safety checker stays on. An image that it blanks is recorded as filtered.
generator:
  model: CompVis/stable-diffusion-v1-4
  steps: 50
  guidance: 7.5
  width: 512
  height: 512
  token_limit: 77
  batch_size: 16
