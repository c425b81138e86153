# The paper's agent. It is too large to share a worker: add --set agent.base_url=URL.
agent:
  model: Qwen/Qwen2.5-VL-72B-Instruct
  engine: endpoint
