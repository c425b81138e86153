# As stubborn, but much depends on the instruction.
questions: 7
mean: 2.2
spread: 5.0
shift: 2.0
wording: 4.5
instruction_spread: 2.0
