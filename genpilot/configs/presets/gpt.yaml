agent:
  model: gpt-5.4-mini
  base_url: https://api.openai.com/v1
  max_requests: 32
  omit: [chat_template_kwargs, max_tokens]
