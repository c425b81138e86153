generator:
  model: PixArt-alpha/PixArt-XL-2-1024-MS
  dtype: bfloat16
  steps: 20
  guidance: 4.5
  width: 1024
  height: 1024
  token_limit: 120
