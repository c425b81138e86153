# Model-written: a large language model's replies to the requests that the search sent it.
# No image was drawn. It was to suppose that the original's images fail the questions in `fails`.
# A reply answers a request of its role whose last turn holds each text in `if`.
- prompt: 'Retro travel poster titled "Visit Lake Orta!", a rowing boat in front of an island, flat colors in #1A73E8 and cream'
  fails: ['Does the title read exactly "Visit Lake Orta!"?']
  replies:
  - role: decompose
    says:
      openings: [Retro travel poster titled]
      keep: [Visit Lake Orta!, '#1A73E8']
  - role: question
    says:
      requirements:
      - id: 1
        span: travel poster
        kind: style
        question: Is this a travel poster?
        parents: []
      - id: 2
        span: Retro
        kind: style
        question: Does it have a retro look?
        parents: []
      - id: 3
        span: titled "Visit Lake Orta!"
        kind: lettering
        question: Does the title read exactly "Visit Lake Orta!"?
        parents: [1]
      - id: 4
        span: a rowing boat
        kind: object
        question: Is there a rowing boat?
        parents: []
      - id: 5
        span: an island
        kind: object
        question: Is there an island?
        parents: []
      - id: 6
        span: a rowing boat in front of an island
        kind: relation
        question: Is the boat in front of the island?
        parents: [4, 5]
      - id: 7
        span: flat colors
        kind: style
        question: Is it drawn in flat colors?
        parents: []
      - id: 8
        span: '#1A73E8'
        kind: attribute
        question: Is a bright medium blue one of the main colors?
        parents: []
      - id: 9
        span: cream
        kind: attribute
        question: Is cream one of the main colors?
        parents: []
  - {role: caption, says: 'A flat, vintage poster in blue and cream shows a rowing boat before a small island with a church. The heading reads "Visit Lake Otra".'}
  - role: compare
    says:
      differences:
      - {span: '"Visit Lake Orta!"', explanation: The heading reads "Visit Lake Otra"., kind: lettering, question: 'Does the title read exactly "Visit Lake Orta!"?'}
  - role: explain
    if: ['"Does the title read exactly \"Visit Lake Orta!\"?"']
    says: The title reads "Visit Lake Otra".
  - role: integrate
    says:
      errors:
      - {explanation: The title reads "Visit Lake Otra"., pattern: other, same_as: 0}
      - {explanation: The heading reads "Visit Lake Otra"., pattern: other, same_as: 1}
  - role: refine
    if: ['Tactic, quote and place:', 'Text: "Retro trave']
    says: {text: 'Retro travel poster with the title "Visit Lake Orta!" in large, bold sans-serif letters across the top, a rowing boat in front of an island below, flat colors in #1A73E8 and cream'}
  - role: refine
    if: ['Tactic, caption:', 'Text: "Retro trave']
    says: {text: 'A retro travel poster in flat colors, bright blue (#1A73E8) and cream. The headline “Visit Lake Orta!” spans the top in big clear letters. Below it a rowing boat floats in the foreground,
        with an island behind it.'}
  - role: refine
    if: ['Tactic, add a caption:', 'Text: "Retro trave']
    says: {text: 'Retro travel poster titled "Visit Lake Orta!", a rowing boat in front of an island, flat colors in #1A73E8 and cream. The three words of the title fill the top quarter in plain block letters,
        ending in an exclamation mark.'}
  - role: refine
    if: ['Tactic, pattern advice:', 'Text: "Retro trave']
    says: {text: '"Visit Lake Orta!" is the large title of a retro travel poster: a rowing boat in front of an island, flat colors in #1A73E8 and cream'}
- prompt: masterpiece, best quality, mxtoon, 1girl, (red eyes:1.3), silver hair, holding two paper fans, night festival <lora:mxtoon_v3:0.8>
  fails: ['Are there exactly two paper fans?']
  replies:
  - role: decompose
    says:
      openings: ['masterpiece, best quality, mxtoon,']
      keep: [mxtoon, 1girl, '<lora:mxtoon_v3:0.8>']
  - role: question
    says:
      requirements:
      - id: 1
        span: 1girl
        kind: object
        question: Is there a girl?
        parents: []
      - id: 2
        span: 1girl
        kind: count
        question: Is there exactly one girl?
        parents: [1]
      - id: 3
        span: red eyes
        kind: attribute
        question: Does the girl have red eyes?
        parents: [1]
      - id: 4
        span: silver hair
        kind: attribute
        question: Does the girl have silver hair?
        parents: [1]
      - id: 5
        span: paper fans
        kind: object
        question: Is there a paper fan?
        parents: []
      - id: 6
        span: two paper fans
        kind: count
        question: Are there exactly two paper fans?
        parents: [5]
      - id: 7
        span: holding two paper fans
        kind: relation
        question: Is the girl holding the fans?
        parents: [1, 5]
      - id: 8
        span: night festival
        kind: setting
        question: Is the scene a festival?
        parents: []
      - id: 9
        span: night
        kind: setting
        question: Is it night?
        parents: []
  - {role: caption, says: An anime girl with silver hair and red eyes holds one paper fan among lantern-lit festival stalls at night.}
  - role: compare
    says:
      differences:
      - {span: two paper fans, explanation: She holds one fan., kind: count, question: 'Are there exactly two paper fans?'}
  - role: explain
    if: ['"Are there exactly two paper fans?"']
    says: She holds a single fan.
  - role: integrate
    says:
      errors:
      - {explanation: She holds a single fan., pattern: quantity, same_as: 0}
      - {explanation: She holds one fan., pattern: quantity, same_as: 1}
  - role: refine
    if: ['Tactic, spell the number:', 'Text: "masterpiece']
    says: {text: 'masterpiece, best quality, mxtoon, 1girl, (red eyes:1.3), silver hair, holding exactly two paper fans, night festival <lora:mxtoon_v3:0.8>'}
  - role: refine
    if: ['Tactic, caption:', 'Text: "masterpiece']
    says: {text: 'masterpiece, best quality, mxtoon, 1girl with silver hair and (red eyes:1.3) stands at a night festival. She holds two open paper fans, one in each hand, with lanterns glowing behind her.
        <lora:mxtoon_v3:0.8>'}
  - role: refine
    if: ['Tactic, arrange:', 'Text: "masterpiece']
    says: {text: 'masterpiece, best quality, mxtoon, 1girl, (red eyes:1.3), silver hair, holding two paper fans, one fan in each hand, arms spread, night festival <lora:mxtoon_v3:0.8>'}
  - role: refine
    if: ['Tactic, add a caption:', 'Text: "masterpiece']
    says: {text: 'masterpiece, best quality, mxtoon, 1girl, (red eyes:1.3), silver hair, holding two paper fans, night festival <lora:mxtoon_v3:0.8> The girl spreads a paper fan in her left hand and a second
        in her right, both fully in view.'}
- prompt: '{product} between three lit candles on a slate board, moody light --ar 4:5 --no flowers'
  fails: ['Are there exactly three candles?']
  replies:
  - role: decompose
    says:
      openings: ['{product} between three lit candles']
      keep: ['{product}']
  - role: question
    says:
      requirements:
      - id: 1
        span: candles
        kind: object
        question: Is there a candle?
        parents: []
      - id: 2
        span: three lit candles
        kind: count
        question: Are there exactly three candles?
        parents: [1]
      - id: 3
        span: lit candles
        kind: attribute
        question: Are the candles lit?
        parents: [1]
      - id: 4
        span: a slate board
        kind: object
        question: Is there a slate board?
        parents: []
      - id: 5
        span: candles on a slate board
        kind: relation
        question: Are the candles on the slate board?
        parents: [1, 4]
      - id: 6
        span: moody light
        kind: setting
        question: Is the light dim and moody?
        parents: []
      - id: 7
        span: --no flowers
        kind: absence
        question: Is the image free of flowers?
        parents: []
  - {role: caption, says: 'A dark bottle stands among four lit white candles on a slate board, in dim warm light.'}
  - role: compare
    says:
      differences:
      - {span: three lit candles, explanation: There are four candles., kind: count, question: 'Are there exactly three candles?'}
  - role: explain
    if: ['"Are there exactly three candles?"']
    says: There are four candles.
  - role: integrate
    says:
      errors:
      - {explanation: There are four candles., pattern: quantity, same_as: 0}
      - {explanation: There are four candles., pattern: quantity, same_as: 1}
  - role: refine
    if: ['Tactic, spell the number:', 'Text: "{product} b']
    says: {text: '{product} between exactly three lit candles on a slate board, moody light --ar 4:5 --no flowers'}
  - role: refine
    if: ['Tactic, caption:', 'Text: "{product} b']
    says: {text: '{product} stands in the center of a slate board. Exactly three lit candles surround {product}: one on the left, one on the right and one behind. The light is dim and moody. --ar 4:5 --no
        flowers'}
  - role: refine
    if: ['Tactic, arrange:', 'Text: "{product} b']
    says: {text: '{product} in the middle of a triangle of three lit candles, set well apart on a slate board, moody light --ar 4:5 --no flowers'}
  - role: refine
    if: ['Tactic, add a caption:', 'Text: "{product} b']
    says: {text: '{product} between three lit candles on a slate board, moody light. Two candles burn at its left and one at its right. --ar 4:5 --no flowers'}
- prompt: 雪山脚下有五顶黄色的帐篷，旁边的木牌上写着“大本营”。远处一只牦牛在吃草，没有人，水彩画风格。
  fails: ['Are there exactly five tents?', 'Is the image free of people?']
  replies:
  - role: decompose
    says:
      openings: [雪山脚下有五顶, 远处一只牦牛在]
      keep: [大本营]
  - role: question
    says:
      requirements:
      - id: 1
        span: 雪山
        kind: object
        question: Is there a snowy mountain?
        parents: []
      - id: 2
        span: 帐篷
        kind: object
        question: Is there a tent?
        parents: []
      - id: 3
        span: 五顶黄色的帐篷
        kind: count
        question: Are there exactly five tents?
        parents: [2]
      - id: 4
        span: 黄色的帐篷
        kind: attribute
        question: Are the tents yellow?
        parents: [2]
      - id: 5
        span: 雪山脚下
        kind: relation
        question: Are the tents at the foot of the mountain?
        parents: [1, 2]
      - id: 6
        span: 木牌
        kind: object
        question: Is there a wooden sign?
        parents: []
      - id: 7
        span: 旁边的木牌
        kind: relation
        question: Is the sign beside the tents?
        parents: [2, 6]
      - id: 8
        span: 写着“大本营”
        kind: lettering
        question: Does the sign say exactly "大本营"?
        parents: [6]
      - id: 9
        span: 牦牛
        kind: object
        question: Is there a yak?
        parents: []
      - id: 10
        span: 一只牦牛
        kind: count
        question: Is there exactly one yak?
        parents: [9]
      - id: 11
        span: 远处
        kind: relation
        question: Is the yak in the distance?
        parents: [9]
      - id: 12
        span: 在吃草
        kind: attribute
        question: Is the yak grazing?
        parents: [9]
      - id: 13
        span: 没有人
        kind: absence
        question: Is the image free of people?
        parents: []
      - id: 14
        span: 水彩画风格
        kind: style
        question: Is this a watercolor painting?
        parents: []
  - {role: caption, says: 'A watercolor of seven yellow tents under a snowy peak. Two hikers stand by a wooden sign that reads "大本营", and a yak grazes far off.'}
  - role: compare
    says:
      differences:
      - {span: 五顶黄色的帐篷, explanation: There are seven tents., kind: count, question: 'Are there exactly five tents?'}
      - {span: 没有人, explanation: Two hikers are present., kind: absence, question: 'Is the image free of people?'}
  - role: explain
    if: ['"Are there exactly five tents?"']
    says: There are seven tents.
  - role: explain
    if: ['"Is the image free of people?"']
    says: Two hikers stand by the tents.
  - role: integrate
    says:
      errors:
      - {explanation: There are seven tents., pattern: quantity, same_as: 0}
      - {explanation: Two hikers stand by the tents., pattern: extraneous_element, same_as: 0}
      - {explanation: There are seven tents., pattern: quantity, same_as: 1}
      - {explanation: Two hikers are present., pattern: extraneous_element, same_as: 2}
  - role: refine
    if: ['Tactic, spell the number:', 'Text: "雪山脚下有五顶黄色的帐']
    says: {text: 雪山脚下正好有五顶黄色的帐篷，旁边的木牌上写着“大本营”。}
  - role: refine
    if: ['Tactic, describe what is there:', 'Text: "远处一只牦牛在吃草，没']
    says: {text: 远处一只牦牛在吃草，四周空旷寂静，只有草地和岩石，水彩画风格。}
  - role: refine
    if: ['Tactic, caption:', 'Text: "雪山脚下有五顶黄色的帐']
    says: {text: 水彩画：正好5顶黄色帐篷在雪山脚下排成V字形，每顶都完整可见。帐篷旁立着一块木牌，上面写着"大本营"。营地空旷寂静，远处有一只牦牛低头吃草。}
  - role: refine
    if: ['Tactic, arrange:', 'Text: "雪山脚下有五顶黄色的帐']
    says: {text: 雪山脚下五顶黄色的帐篷等距排成一行，互不遮挡，旁边的木牌上写着「大本营」。}
  - role: refine
    if: ['Tactic, pattern advice:', 'Text: "远处一只牦牛在吃草，没']
    says: {text: 远处只有一只牦牛独自吃草，营地空无一人，水彩画风格。}
  - role: refine
    if: ['Tactic, add a caption:', 'Text: "雪山脚下有五顶黄色的帐']
    says: {text: 雪山脚下有五顶黄色的帐篷，旁边的木牌上写着“大本营”。远处一只牦牛在吃草，没有人，水彩画风格。前排三顶帐篷，后排两顶，门帘紧闭，营地一片寂静。}
- prompt: Ein grüner Frosch sitzt links neben drei roten Pilzen im Moos! Im Hintergrund steht eine kleine Holzhütte ohne Fenster.
  fails: ['Is the frog to the left of the mushrooms?', 'Is the hut free of windows?']
  replies:
  - role: decompose
    says:
      openings: [Ein grüner Frosch sitzt links, Im Hintergrund steht eine kleine]
      keep: []
  - role: question
    says:
      requirements:
      - id: 1
        span: Frosch
        kind: object
        question: Is there a frog?
        parents: []
      - id: 2
        span: grüner Frosch
        kind: attribute
        question: Is the frog green?
        parents: [1]
      - id: 3
        span: sitzt
        kind: attribute
        question: Is the frog sitting?
        parents: [1]
      - id: 4
        span: Pilzen
        kind: object
        question: Is there a mushroom?
        parents: []
      - id: 5
        span: drei roten Pilzen
        kind: count
        question: Are there exactly three mushrooms?
        parents: [4]
      - id: 6
        span: roten Pilzen
        kind: attribute
        question: Are the mushrooms red?
        parents: [4]
      - id: 7
        span: links neben
        kind: relation
        question: Is the frog to the left of the mushrooms?
        parents: [1, 4]
      - id: 8
        span: im Moos
        kind: setting
        question: Is the ground covered in moss?
        parents: []
      - id: 9
        span: Holzhütte
        kind: object
        question: Is there a hut?
        parents: []
      - id: 10
        span: Holzhütte
        kind: attribute
        question: Is the hut wooden?
        parents: [9]
      - id: 11
        span: kleine Holzhütte
        kind: attribute
        question: Is the hut small?
        parents: [9]
      - id: 12
        span: Im Hintergrund
        kind: relation
        question: Is the hut in the background?
        parents: [9]
      - id: 13
        span: ohne Fenster
        kind: absence
        question: Is the hut free of windows?
        parents: [9]
  - {role: caption, says: 'Three red toadstools grow in moss, with a green frog on their right. Behind stands a small log hut with a glowing window.'}
  - role: compare
    says:
      differences:
      - {span: links neben, explanation: The frog is on the right., kind: relation, question: 'Is the frog to the left of the mushrooms?'}
      - {span: ohne Fenster, explanation: The hut has a window., kind: absence, question: 'Is the hut free of windows?'}
  - role: explain
    if: ['"Is the frog to the left of the mushrooms?"']
    says: The frog sits to the right of the mushrooms.
  - role: explain
    if: ['"Is the hut free of windows?"']
    says: The hut has a lit window beside its door.
  - role: integrate
    says:
      errors:
      - {explanation: The frog sits to the right of the mushrooms., pattern: spatial_position, same_as: 0}
      - {explanation: The hut has a lit window beside its door., pattern: extraneous_element, same_as: 0}
      - {explanation: The frog is on the right., pattern: spatial_position, same_as: 1}
      - {explanation: The hut has a window., pattern: extraneous_element, same_as: 2}
  - role: refine
    if: ['Tactic, place in the frame:', 'Text: "Ein grüner ']
    says: {text: In der linken Bildhälfte sitzt ein grüner Frosch im Moos. Rechts daneben stehen drei rote Pilze.}
  - role: refine
    if: ['Tactic, describe what is there:', 'Text: "Im Hintergr']
    says: {text: 'Im Hintergrund steht eine kleine Holzhütte, deren Wände rundum aus geschlossenen, durchgehenden Brettern bestehen.'}
  - role: refine
    if: ['Tactic, caption:', 'Text: "Ein grüner ']
    says: {text: Ein grüner Frosch sitzt links im Bild im weichen Moos. Rechts neben ihm stehen genau drei rote Pilze. Im Hintergrund steht eine kleine Hütte mit völlig geschlossenen Holzwänden.}
  - role: refine
    if: ['Tactic, anchor:', 'Text: "Ein grüner ']
    says: {text: 'Ein grüner Frosch sitzt links auf einem moosigen Stein, rechts von ihm wachsen drei rote Pilze im Moos!'}
  - role: refine
    if: ['Tactic, pattern advice:', 'Text: "Im Hintergr']
    says: {text: 'Im Hintergrund steht allein eine kleine, fensterlose Holzhütte'}
  - role: refine
    if: ['Tactic, add a caption:', 'Text: "Ein grüner ']
    says: {text: 'Ein grüner Frosch sitzt links neben drei roten Pilzen im Moos! Im Hintergrund steht eine kleine Holzhütte ohne Fenster. Der Frosch ist am linken Bildrand, die Pilze rechts; die Hütte zeigt
        nur glatte Bretterwände.'}
