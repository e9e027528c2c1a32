from .study import explain as explain
from .transformer.replay import system_of as system_of
from .verification import verify as verify
