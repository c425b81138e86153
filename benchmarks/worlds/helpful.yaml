# Rewording helps.
shift: 0.8
