"""The database's tables. A change here needs a migration. Times are Unix seconds."""

from junctura.store.tables.accounts import Project, Token, TokenKind, User
from junctura.store.tables.base import Base, new_id
from junctura.store.tables.columns import Column, run_columns
from junctura.store.tables.datasets import Dataset, File
from junctura.store.tables.tasks import UNFINISHED, Reading, Run, RunInput, State, Task

__all__ = [
    "UNFINISHED",
    "Base",
    "Column",
    "Dataset",
    "File",
    "Project",
    "Reading",
    "Run",
    "RunInput",
    "State",
    "Task",
    "Token",
    "TokenKind",
    "User",
    "new_id",
    "run_columns",
]
