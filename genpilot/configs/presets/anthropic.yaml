# Its OpenAI-style layer ignores schemas, seeds and log-probabilities.
agent:
  model: claude-sonnet-5
  base_url: https://api.anthropic.com/v1
  max_requests: 16
  omit: [chat_template_kwargs, response_format, seed, logprobs, n]
