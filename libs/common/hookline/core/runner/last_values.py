"""What a stream renders once its actions have succeeded: a job's `output`, or a loop's `collect` and `until`."""

from msgspec.structs import replace

from hookline.adapters.vault import Vault
from hookline.core.actions.outcomes import shown
from hookline.core.catalog.catalog import Catalog
from hookline.language.templates import Rendered, Renderer
from hookline.model.action import ElementRules
from hookline.model.entries import Ended, Failure, Status
from hookline.model.errors import HooklineError, UnavailableError
from hookline.model.values import Json
from hookline.sharing.heavy import run_on


async def with_output(ended: Ended, output: Json, render: Renderer, catalog: Catalog, vault: Vault) -> Ended:
    try:
        value = await render.value("output", output)
    except UnavailableError:
        raise
    except HooklineError as error:
        return _failed(ended, error, catalog)
    return replace(ended, output=shown(value), sealed=await _sealed(value, catalog, vault))


async def with_element_values(
    ended: Ended, rules: ElementRules, render: Renderer, catalog: Catalog, vault: Vault
) -> Ended:
    try:
        if rules.collect is not None:
            value = await render.expression("collect", rules.collect)
            ended = replace(ended, collected=shown(value), sealed=await _sealed(value, catalog, vault))
        if rules.until is not None and await render.is_true("until", rules.until):
            ended = replace(ended, ends_loop=True)
    except UnavailableError:
        raise
    except HooklineError as error:
        return _failed(ended, error, catalog)
    return ended


async def _sealed(value: Rendered[Json], catalog: Catalog, vault: Vault) -> str | None:
    return await run_on(value.value, vault.seal, catalog.name, value.value) if value.secret else None


def _failed(ended: Ended, error: HooklineError, catalog: Catalog) -> Ended:
    """A before job that had said no keeps its reason. One that had accepted now rejects, as any that fails does."""
    verdict = ended.verdict if ended.verdict and ended.verdict.status == "rejected" else None
    return Ended(ended.at, Status.ERROR, Failure(None, catalog.masked(str(error)), error.diagnosis), verdict=verdict)
