# The search as published: one image a candidate, the rating agent, no guard.
search:
  policy: paper
  threshold: 0.5
  scorer: rating
  diagnosis_images: 1
  seeds: 2
  shared_seeds: false
  candidates: 20
  clusters: 5
  samples: 3
  rounds: 10
  patience: 10
  only_tactics: [pattern advice]
  clustering: true
  memory: true
  guard: false
  exact_checks: false
  merge: agent
  max_images: null
  max_tokens: null
# Each prompt keeps the models busy by itself, and holds a whole round's images in memory.
concurrency: 8
