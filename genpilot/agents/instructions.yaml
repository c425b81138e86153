# Ways to rewrite a prompt before any image is seen. The pilot races them. The first is also the
# free rewrite of the audit. `templates/rewrite.jinja` adds the rules that all of them share.

short caption:
  text: >-
    Rewrite this prompt as a plain caption of the finished picture, so that an image generator gets
    all of it right. Use 20 to 60 words, or more if the prompt needs them. Put the subject first.
    Write each number as a word, right before its noun, and each color or material beside the thing
    that has it. Say where things are in the frame. For what must be absent, leave its name out and
    say what is there instead. Use literal, everyday words, with no praise and no story.

minimal edit:
  text: >-
    Edit this prompt as little as you can, so that an image generator cannot misread it. Write each
    number as a word, with "exactly" before a count of two or more. Move each color or material next
    to its noun. State a position plainly, such as "on the left". Put text that is to be written in
    the image in quotation marks. Drop greetings and requests such as "please draw". Leave every
    other word as it is, and if nothing needs a change, return the prompt unchanged.

full layout:
  adds_detail: true
  text: >-
    Describe the finished picture that this prompt asks for, in 100 to 150 words of literal prose,
    so that an image generator gets all of it right. Open with one sentence that gives the medium
    and every subject, each with its number. Then give each subject a sentence of its own: its place
    in the frame, its color, material and pose, and what holds it there. Say "exactly" of each
    count, and give counted things an arrangement in which they stand apart and in full view. Quote
    any lettering, and name its surface and place. Turn what is abstract into things that can be
    drawn. End with the background and the light, which must suit the prompt's own style and leave
    no room for extra subjects. For what must be absent, say what is there instead.

original and caption:
  adds_detail: true
  text: >-
    Copy this prompt word for word, and follow it with a plain caption of 30 to 70 words, so that an
    image generator gets all of it right. The caption describes the finished picture, and dwells on
    what generators tend to miss: how many there are of each thing, in words and with "exactly";
    which color or material belongs to which thing; where each is in the frame; and where any
    lettering stands. Counted things stand apart and in full view.
