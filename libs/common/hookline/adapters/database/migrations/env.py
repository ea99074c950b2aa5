"""Alembic runs this, on the connection that `hookline.adapters.database.schema` hands it."""

from alembic import context

from hookline.features.installed.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
