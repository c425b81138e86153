# Strict: a rewrite is returned only if the prompt's own images show it to be better.
search:
  require_proof: true
  loss_weight: 3
  mean_images: 18
