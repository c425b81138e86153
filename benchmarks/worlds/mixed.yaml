# One tactic helps each kind of fault, and the others hurt.
shift: -0.4
best_shift: 1.6
