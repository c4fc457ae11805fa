"""Small, learnable files of each kind."""

import numpy as np
from PIL import Image

COLOURS = np.array([[40, 90, 220], [200, 60, 50], [30, 170, 60]], dtype=np.uint8)

CONLLU = """\
# sent_id = 1
# text = I don't run
1	I	I	PRON	_	_	4	nsubj	_	_
2-3	don't	_	_	_	_	_	_	_	_
2	do	do	AUX	_	_	4	aux	_	_
3	n't	not	PART	_	_	4	advmod	_	_
3.1	ever	_	ADV	_	_	_	_	4:advmod	_
4	run	run	VERB	_	_	0	root	_	SpaceAfter=No

# sent_id = 2
1	New York	_	PROPN	_	_	2	nsubj	_	_
2	sleeps	sleep	VERB	_	_	0	root	_	_
3	#	#	SYM	_	_	2	punct	_	_

"""
UAI = "MARKOV\n3\n2 3 2\n3\n1 0\n2 1 0\n3 0 1 2\n\n2\n0.5 2\n\n6\n1 2 3 4 5 0\n\n12\n" + "1 2 " * 6
TABLE = """\
walk,speed,ground,label
a,0.5,grass,007
a,1.25,grass,007
a,6.5,road,NA
b,7.75,road,NA
b,3.5,sand,1.0
b,0.75,grass,007
c,3.25,sand,1.0
c,8.5,road,NA
"""


def scene(seed, height=12, width=16):
    """Three bands of noisy colour, and their labels."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices((height, width))
    first, second = rng.uniform([0.2, 0.6], [0.4, 0.8]) * height
    labels = ((rows + columns / 8 > first).astype(int) + (rows > second)).astype(np.uint8)
    return (COLOURS[labels] + rng.integers(0, 30, (height, width, 3))).astype(np.uint8), labels


def palette_mask(labels, colours=COLOURS):
    mask = Image.fromarray(labels)
    mask.putpalette(colours.tobytes())
    return mask


def write_scenes(folder, paint=Image.fromarray, suffix=".png"):
    """Folders "images" and "masks", with three pairs of different sizes."""
    for name in "images", "masks":
        (folder / name).mkdir(parents=True)
    for seed in range(3):
        image, labels = scene(seed, 12 + seed)
        Image.fromarray(image).save(folder / "images" / f"{seed}.png")
        paint(labels).save(folder / "masks" / f"{seed}{suffix}")
    return folder / "images", folder / "masks"
