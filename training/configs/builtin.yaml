# What the shipped built-in parser knows by name alone, beside what its photographs teach it.
# An object that no other head finds is found by SigLIP. A part that was not photographed on this
# object borrows the head of that part on all others. An action here replaces the photographs'.
objects:
  bed frame: {leg: support}
  beverage can: {}
  bucket: {body: contain}
  cabinet: {handle: open}
  door: {handle: open}
  electric iron: {handle: grasp}
  faucet: {handle: turn}
  kettle: {handle: grasp, lid: open}
  kettle lid: {handle: grasp}
  lamp: {}
  light switch: {switch toggle: press}
  microwave: {handle: open}
  pitcher: {opening: pour}
  pitcher lid: {handle: grasp}
  pliers: {jaws: clamp}
  pot: {handle: grasp}
  shovel: {handle: grasp}
  toilet: {lid: open}
  towel: {}
  trash can: {lid: open}
  tv: {knob: turn, leg: support}
  wine glass: {opening: pour}

# Not targets. They give SigLIP something else to call a crop.
others: [
  wall, floor, ceiling, room, kitchen, bathroom, street, building, garden, tree, grass, sky, hand,
  plate, food, box, bag, paper, picture, sign, toy, clothes, shoe, pillow, curtain, rug, mirror,
  shelf, countertop, jar, basket, candle, cable, machine, hammer, screwdriver, wrench, pen, fence,
  stairs, sculpture, flower, frying pan, tray, fabric, texture,
]
