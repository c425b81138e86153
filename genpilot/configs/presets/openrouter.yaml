agent:
  model: qwen/qwen3-vl-8b-instruct
  base_url: https://openrouter.ai/api/v1
  max_requests: 32
  omit: [chat_template_kwargs, n]
