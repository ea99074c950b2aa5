"""Which tenant the current task works for, so that a shared part can give it its turn without being told."""

from contextvars import Context, ContextVar, copy_context

# Tasks and threads inherit it. It is None for Hookline's own work, and for work that is done for many tenants at once.
served_tenant: ContextVar[str | None] = ContextVar("served_tenant", default=None)


def for_everyone() -> Context:
    """The context for a task that one tenant's work happens to start, but that works for all."""
    context = copy_context()
    context.run(served_tenant.set, None)
    return context
