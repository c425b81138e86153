# A lottery, in which a text's images are nearly all alike.
shift: 0
seed_variety: 0.2
