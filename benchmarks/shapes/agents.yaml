# Over the demo's settings: a larger model writes the text, and the demo's own looks at the images.
agent:
  model: HuggingFaceTB/SmolLM2-1.7B-Instruct
  vision: false
  processor: {do_image_splitting: null, size: null}
  prefix_cache: 6000
judge: &eyes
  model: HuggingFaceTB/SmolVLM-500M-Instruct
  vision: true
  prefix_cache: 16384
  processor:
    do_image_splitting: false
    size: {longest_edge: 512}
captioner: *eyes
search:
  only_tactics: [plain caption]
  memory: false
