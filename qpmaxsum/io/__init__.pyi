# The public names. lazy_loader reads this file at run time, and "as" marks each as exported.

from .checkpoints import fit_with_checkpoint as fit_with_checkpoint
from .conll import read_conll as read_conll
from .image_recipe import ImageRecipe as ImageRecipe
from .images import read_image as read_image
from .masks import read_mask as read_mask
from .table_recipe import TableRecipe as TableRecipe
from .tables import read_table as read_table
from .word_recipe import WordRecipe as WordRecipe
