# Small models that run on a laptop. The generator draws only flat shapes.
generator:
  model: builtin:demo/shapes
  dtype: float32
  steps: 10
  guidance: 2
  batch_size: 32
agent:
  model: HuggingFaceTB/SmolVLM-500M-Instruct
  engine: transformers
  processor:
    do_image_splitting: false
    size: {longest_edge: 512}
search:
  # This judge is seldom sure, even of a right image.
  threshold: 0.55
  # It also counts no better than chance where a scene has two kinds of thing.
  head_start: 3.5
  rounds: 2
  max_images: 48
