# The default agent. The worker serves it with vLLM unless agent.base_url is set.
agent:
  model: Qwen/Qwen3-VL-8B-Instruct
