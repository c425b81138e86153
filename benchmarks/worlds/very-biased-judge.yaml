# A lottery, and a judge who goes by the text more than by the image.
shift: 0
separation: 1.5
question_bias: 1.0
text_bias: 1.0
image_noise: 0.5
