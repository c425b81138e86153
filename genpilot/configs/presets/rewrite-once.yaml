# Baseline: the refiner rewrites the prompt once, without seeing an image, and that is the result.
search:
  policy: rewrite
  diagnosis_images: 2
  guard: false
  exact_checks: false
