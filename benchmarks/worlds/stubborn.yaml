# Fitted to Qwen-Image on 200 hard prompts: most requirements always hold or never do.
questions: 7
mean: 2.2
spread: 5.0
shift: 4.1
wording: 4.5
