"""What the tables share."""

import secrets
import time
from typing import Annotated, Any, ClassVar, Literal

import sqlalchemy as sql
from sqlalchemy import ForeignKey
from sqlalchemy.orm import DeclarativeBase, mapped_column


def new_id() -> str:
    return secrets.token_hex(6)


Id = Annotated[str, mapped_column(primary_key=True, default=new_id)]
CreatedAt = Annotated[float, mapped_column(default=time.time)]
DatasetId = Annotated[str, mapped_column(ForeignKey("datasets.id"), index=True)]
ProjectId = Annotated[str, mapped_column(ForeignKey("projects.id"), index=True)]
UserId = Annotated[str, mapped_column(ForeignKey("users.id"))]


class Base(DeclarativeBase):
    # Named constraints can be altered later, on SQLite too.
    metadata = sql.MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: sql.Text,
        int: sql.BigInteger,
        float: sql.Double,
        Literal: sql.Text,
        dict[str, Any]: sql.JSON,
        list[Any]: sql.JSON,
    }
