# The default generator. float16 is reported to give black images.
generator:
  model: Tongyi-MAI/Z-Image-Turbo
  device: cuda
  dtype: bfloat16
  steps: 8
  guidance: 0
  width: 1024
  height: 1024
  token_limit: 512
  batch_size: 4
