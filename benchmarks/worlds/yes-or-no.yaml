# The judge gives no probabilities.
sharpness: .inf
