"""A function with which one statement can undo itself, if a part of it has written too few rows."""

from alembic import op

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            """
            CREATE OR REPLACE FUNCTION hookline_expect_rows(written bigint, wanted bigint) RETURNS boolean
            LANGUAGE plpgsql AS $$
            BEGIN
                IF written < wanted THEN
                    RAISE 'a repeated message, or another process, came first; Hookline goes on in smaller steps'
                    USING ERRCODE = 'HL001';
                END IF;
                RETURN true;
            END $$
            """
        )
