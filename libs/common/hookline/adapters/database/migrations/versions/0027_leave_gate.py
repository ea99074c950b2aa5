"""A function with which a batch leaves its concurrency gate, and admits the next, within a commit of one statement.

Its statements see what was committed while it waited for the gate, which the parts of one statement would not.
A pooler keeps their plans for good, so each has an order that only the right index can give.
"""

from alembic import op

revision = "0027"
down_revision = "0026"


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            """
            CREATE OR REPLACE FUNCTION hookline_leave_gate(of_tenant text, leaver text, at_gate text, in_round integer)
            RETURNS TABLE (next_batch text, next_priority integer) LANGUAGE plpgsql SET enable_sort = off AS $$
            DECLARE
                permit_count integer;
                holders integer;
                waiters integer;
                was_holder boolean;
            BEGIN
                SELECT permits, admitted, waiting INTO permit_count, holders, waiters
                FROM gates WHERE tenant = of_tenant AND id = at_gate FOR UPDATE;
                -- Free permits beside a line are those of a raised limit, which takes more than this to hand out.
                IF NOT FOUND OR (waiters > 0 AND holders < permit_count) THEN
                    PERFORM hookline_expect_rows(0, 1);
                END IF;

                DELETE FROM gate_members WHERE ctid = (
                    SELECT ctid FROM gate_members
                    WHERE tenant = of_tenant AND batch BETWEEN leaver AND leaver AND gate || '' = at_gate
                        AND round = in_round
                    ORDER BY batch LIMIT 1
                ) RETURNING admitted INTO was_holder;
                IF NOT FOUND THEN
                    PERFORM hookline_expect_rows(0, 1);
                END IF;
                holders := holders - was_holder::integer;
                waiters := waiters - (NOT was_holder)::integer;

                IF waiters > 0 AND holders < permit_count THEN
                    UPDATE gate_members SET admitted = true WHERE ctid = (
                        SELECT ctid FROM gate_members
                        WHERE admitted = false AND tenant = of_tenant AND gate = at_gate ORDER BY place LIMIT 1
                    ) RETURNING batch, priority INTO next_batch, next_priority;
                    IF NOT FOUND THEN
                        PERFORM hookline_expect_rows(0, 1);
                    END IF;
                    holders := holders + 1;
                    waiters := waiters - 1;
                    RETURN NEXT;
                END IF;

                IF holders + waiters = 0 THEN
                    DELETE FROM gates WHERE tenant = of_tenant AND id = at_gate;
                ELSE
                    UPDATE gates SET admitted = holders, waiting = waiters WHERE tenant = of_tenant AND id = at_gate;
                END IF;
            END $$
            """
        )
