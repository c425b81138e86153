# Four segments.
questions: 12
mean: 2.9
