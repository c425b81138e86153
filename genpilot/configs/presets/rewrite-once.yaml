# Baseline: the refiner rewrites the prompt once, without seeing an image, and that is the result.
search:
  method: rewrite
  guard: false
  exact_checks: false
  accept: always
