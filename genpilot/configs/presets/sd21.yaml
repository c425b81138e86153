generator:
  model: stabilityai/stable-diffusion-2-1
  steps: 50
  guidance: 7.5
  width: 768
  height: 768
  token_limit: 77
  hint: The official repository is withdrawn, so add --set generator.model=FOLDER_OR_MIRROR.
