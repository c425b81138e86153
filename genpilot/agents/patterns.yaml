# The 35 error patterns of the paper's appendix K, each with the advice that the refiner gets.
quantity: Spell the number out, put it right before its noun, and say "exactly" or name each item.
spatial_position: Say where each thing stands, both in the frame and against the other thing.
texture: Name the feel of the surface, such as rough, woven or polished, beside its object.
color: Put each color right before its object, and keep objects of different colors apart.
shape: Give the outline a plain name, and compare it with a familiar form.
proportion: State each size against something else in the scene.
action_or_pose: Describe what the limbs and body are doing at this very moment.
omission: Move the missing thing to the front, and give it a phrase of its own.
extraneous_element: Cut words that hint at other things, and say that the subject is alone.
indistinct_background: Name the things that make up the setting, and where they lie.
lighting: Give the light's source, its direction and its strength.
shadow: Say where the light comes from and which way the shadows fall.
reflection: Name the reflecting surface and what is seen in it.
blur: Ask for the object in sharp focus, with a fine detail that proves it.
style: Name the medium or style first, with one or two of its visible marks.
material: Say what the object is made of, and how that material catches the light.
composition: Describe the layout, from foreground to background or from left to right.
interaction: Say who does what to whom, and where the two touch.
ambiguous_state: Name the state together with a visible sign of it.
fusion: Describe the objects one by one, with space between them.
emphasis: Open with the main subject, and make it large and central.
atmosphere: Turn the mood into weather, light and tones that can be seen.
cluttered_background: Ask for a plain setting, and cut the details that compete with the subject.
partial_object: Ask for the whole object within the frame, and name its outer parts.
occlusion: Say what is in front and what is behind, and what must stay in full view.
unwanted_brand: Describe the object as plain and unmarked, without naming any maker.
time_of_day: State the hour or the era, with the light or the details that show it.
season: Name the season and its signs in plants, weather and clothing.
facial_expression: Describe the eyes, the brows and the mouth.
transparency: Say how clear the material is and what shows through it.
inconsistent_background: Describe one continuous setting in one style.
contrast: Say which parts are light and which are dark.
color_disharmony: Give the scene one small palette.
emotional_tone: Show the feeling through posture, light and color.
object_boundary: Ask for clean outlines against a setting that differs from the object.
other: Say the missed detail in plain, concrete words, and say it early.
