"""Words that several built-in tasks draw from."""

# ruff: noqa: SIM905

FEMALE_NAMES = """
Alice Amy Angela Anna Anne Barbara Claire Diana Elizabeth Ellen Emily Emma Grace Hannah Helen Jane
Jennifer Jessica Julia Karen Kate Laura Linda Lisa Lucy Margaret Maria Mary Michelle Nancy Rachel
Rebecca Ruth Sarah Susan
""".split()

MALE_NAMES = """
Adam Andrew Anthony Brian Charles Daniel David Edward Eric Frank George Henry Jack James Jason John
Joseph Kevin Mark Martin Matthew Michael Patrick Paul Peter Richard Robert Ryan Simon Stephen Steve
Thomas Tom Victor William
""".split()

NOUNS = """
apple army baby bank beach bell bird boat bone book bottle box bread bridge cake camera candle
castle chair cheese church circle city cloud coat coffee coin corn desk doctor dog door dream engine
farm fence fire fish flag floor flower forest fruit garden gate glass gold grass hammer hat heart
hill horse hotel house island jacket judge king kitchen knife lake lamp leaf letter lion machine map
market milk mirror moon mountain mouse music nurse ocean office orange paper pen piano pilot planet
queen rain river road rock roof rope salt sand school sheep ship shirt silver snake snow soldier
song star stone storm street sugar table tea tiger tower train tree truck valley village wall wheel
window wine winter wolf
""".split()
