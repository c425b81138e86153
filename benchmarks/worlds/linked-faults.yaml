# A lottery, in which a prompt's questions fail and recover together.
shift: 0
together: 0.7
