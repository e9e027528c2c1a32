from .clusters import find_clusters as find_clusters
from .comparison import compare as compare
from .contribution import contributions as contributions
from .run import Run as Run
from .run import load_run as load_run
from .sentences import cause_sentence as cause_sentence
