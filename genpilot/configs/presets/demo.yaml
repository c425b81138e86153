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
  together: false
  processor:
    do_image_splitting: false
    size: {longest_edge: 512}
search:
  # This judge often doubts a right count, and is sure only of what is wrong.
  threshold: 0.35
  rounds: 2
  tries: 2
  max_images: 48
  passage_bytes: 250
  # This agent cannot tell a faithful rewrite from another. It lists words to keep instead.
  guard: false
  # This generator fails on wording unlike its captions, and more detail only hurts it.
  add_detail: false
  tactics:
    restatement: {instruction: Join the requirements into a caption.}
    plain caption: {instruction: Say the same as a plain caption.}
  only_tactics: [restatement, plain caption]
# This agent needs worked examples, and repeats itself until it is stopped.
roles:
  decompose: {template: "builtin:demo/templates/decompose.jinja", reply_tokens: 150, max_items: 8}
  question: {template: "builtin:demo/templates/question.jinja", reply_tokens: 350, max_items: 5}
  explain: {template: "builtin:demo/templates/explain.jinja", reply_tokens: 30, truncate: true}
  caption: {template: "builtin:demo/templates/caption.jinja", reply_tokens: 80, truncate: true}
  compare: {template: "builtin:demo/templates/compare.jinja", reply_tokens: 150, max_items: 2}
  integrate: {template: "builtin:demo/templates/integrate.jinja", reply_tokens: 20}
  refine: {template: "builtin:demo/templates/refine.jinja", reply_tokens: 60, vision: false}
  rewrite: {template: "builtin:demo/templates/rewrite.jinja", reply_tokens: 100}
  rate: {template: "builtin:demo/templates/rate.jinja"}
  summarize: {template: "builtin:demo/templates/summarize.jinja", reply_tokens: 60}
  merge: {reply_tokens: 60}
  object: {reply_tokens: 60}
  instruct: {reply_tokens: 100}
