# Rewording changes nothing.
shift: 0
wording: 0
