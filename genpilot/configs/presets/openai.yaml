# Any OpenAI-style images endpoint. OpenAI's own takes no seed, steps or guidance.
generator:
  model: gpt-image-2
  base_url: https://api.openai.com/v1
  width: 1024
  height: 1024
  max_requests: 8
