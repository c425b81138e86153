# Any OpenAI-style images endpoint. It takes no seed, so rewrites get the unpaired test.
generator:
  model: gpt-image-2
  base_url: https://api.openai.com/v1
  width: 1024
  height: 1024
  max_requests: 8
