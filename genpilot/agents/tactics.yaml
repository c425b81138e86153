# Ways to repair a prompt. Within a kind of fault, earlier rows are tried first.
spell the number:
  kinds: [count]
  instruction: >-
    Write each missed number as a word, right before its noun, and say that there are exactly so
    many. Change as little else as you can.
arrange:
  kinds: [count]
  instruction: >-
    Give the counted things an arrangement that makes their number plain, such as one evenly
    spaced row, or two rows of three. They stand apart, and each is in full view.
name each place:
  kinds: [count]
  instruction: >-
    State the total, then give each item, or each small group of them, its own place in the frame.
place in the frame:
  kinds: [relation]
  instruction: >-
    Give each thing its own place in the frame, such as the left half or the upper third, so that
    the relation follows from the places. For an action, say who does it to whom, and where they touch.
anchor:
  kinds: [relation]
  adds_detail: true
  instruction: >-
    Give each thing its place in the frame, and a plain support or pose that holds it there, such
    as a shelf, a hook or the ground.
own sentence:
  kinds: [attribute, object]
  instruction: >-
    Describe each object in a sentence of its own, with its attributes right beside its noun. If
    the prompt leaves their places open, put the objects on different sides.
show the attribute:
  kinds: [attribute]
  adds_detail: true
  instruction: >-
    Say what the missed attribute looks like on this object, and which parts of it have it. If it
    is unusual for the object, say that it covers the whole.
missed part first:
  kinds: [object, style, setting]
  whole: true
  instruction: >-
    Open with what was missed, in plain and concrete words, and make it prominent. The rest follows.
describe what is there:
  kinds: [absence]
  instruction: >-
    Leave out the name of the unwanted thing, since naming it draws it. Describe what is seen in its
    place, in words that leave no room for it, such as bare, empty or smooth.
quote and place:
  kinds: [lettering]
  instruction: >-
    Put the exact text in quotation marks, early on. Name the surface that it is on, its kind of
    type, and its place. It is large and legible.
visible marks:
  kinds: [style, setting, object]
  adds_detail: true
  instruction: >-
    Name what was missed, then two or three visible marks by which anyone would know it.
caption:
  whole: true
  adds_detail: true
  instruction: >-
    Write a plain caption of the finished picture, subject first, in 30 to 80 words, or more if the
    requirements need them. Say what each thing looks like and where it is. No ornate language.
add a caption:
  whole: true
  adds_detail: true
  instruction: >-
    Keep the text word for word, and follow it with a plain caption of up to 60 words, which
    describes the finished picture and dwells on what was missed.
pattern advice:
  instruction: null
