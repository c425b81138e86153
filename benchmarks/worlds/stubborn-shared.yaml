# As stubborn, but half of what wording does is the same for all rewrites of a prompt.
questions: 7
mean: 2.2
spread: 5.0
shift: 4.1
wording: 4.5
shared: 0.5
