# Rewording is a lottery.
shift: 0
