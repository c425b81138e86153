agent:
  model: gemini-3.5-flash
  base_url: https://generativelanguage.googleapis.com/v1beta/openai
  max_requests: 32
  omit: [chat_template_kwargs, seed, logprobs]
  reasoning_tokens: 4096
