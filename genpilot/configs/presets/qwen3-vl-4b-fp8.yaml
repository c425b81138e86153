# A weaker agent. With any generator preset, it fits one card of 16 GB.
agent:
  model: Qwen/Qwen3-VL-4B-Instruct-FP8
