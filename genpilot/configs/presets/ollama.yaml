# The tag qwen3-vl:8b always thinks first, which makes each answer hundreds of times as long.
agent:
  model: qwen3-vl:8b-instruct
  base_url: http://127.0.0.1:11434/v1
  max_requests: 4
  omit: [chat_template_kwargs, n]
  hint: >-
    Fetch the model with 'ollama pull', and start Ollama with OLLAMA_CONTEXT_LENGTH=16384:
    it cuts a longer request short without a word.
