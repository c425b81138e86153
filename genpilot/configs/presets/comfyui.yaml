# Add --set generator.workflow=FILE. The name is a label for your run.
generator:
  model: comfyui
  base_url: http://127.0.0.1:8188
  workflow: {}
  max_requests: 4
  hint: ComfyUI's base_url has no /v1, and the server needs the workflow's models and nodes.
