# Its text encoder and autoencoder do not work in float16.
generator:
  model: Efficient-Large-Model/Sana_1600M_1024px_BF16_diffusers
  dtype: bfloat16
  steps: 20
  guidance: 4.5
  width: 1024
  height: 1024
  token_limit: 300
