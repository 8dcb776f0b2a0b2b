"""The database's migrations, applied whenever Junctura starts."""

from alembic.config import Config
from sqlalchemy import Connection, MetaData


def alembic_config(connection: Connection, metadata: MetaData) -> Config:
    config = Config(attributes={"connection": connection, "metadata": metadata})
    config.set_main_option("script_location", f"{__name__}:")
    return config
