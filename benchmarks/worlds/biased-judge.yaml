# A lottery, and a judge whose errors mostly recur on every image of a text.
shift: 0
question_bias: 0.8
text_bias: 0.8
image_noise: 0.5
