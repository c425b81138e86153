# Rewording helps, except that no wording affects a count.
unmoved_kind: count
