# The server answers with the model that it was started with, so the name is a label for your run.
agent:
  model: llama.cpp
  base_url: http://127.0.0.1:8080/v1
  max_requests: 4
  hint: Start llama-server with the model's --mmproj file, for images, and a --ctx-size of 16384.
