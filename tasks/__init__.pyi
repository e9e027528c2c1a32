from .catalog import as_task as as_task
from .classics import stories as stories
from .errors import TaskError as TaskError
from .prompt import Prompt as Prompt
