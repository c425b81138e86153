# Most rewrites change nothing, and the judge is blind to some questions.
lumpy: true
