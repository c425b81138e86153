# Baseline: any text model rewrites the prompt. Add --set refiner.model=NAME_OR_FOLDER.
search:
  policy: rewrite
  diagnosis_images: 2
  guard: false
  exact_checks: false
  instruction: |-
    Rewrite this prompt so that an image model follows it more closely. Reply with the prompt alone.

    {prompt}
