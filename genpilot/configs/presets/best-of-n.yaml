# Baseline: keep the prompt, draw it on search.seeds seeds, and keep the best image.
search:
  policy: best-of-n
  seeds: 16
  max_images: null
