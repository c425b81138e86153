# Rewording hurts.
shift: -0.8
