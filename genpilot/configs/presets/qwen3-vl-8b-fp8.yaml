# The default agent in 8 bits. With any generator preset, it fits one card of 24 GB.
agent:
  model: Qwen/Qwen3-VL-8B-Instruct-FP8
