"""Makes the bucket, which SeaweedFS does at the first write, and ends once the store takes writes."""

import asyncio
import contextlib
import os

from hookline.adapters.blobs import FileStore
from hookline.model.errors import UnavailableError

PATIENCE_S = 120
# The first write to a new server is taken at once, and the next stalls until its master has been elected.
KEYS = (".first", ".second")


async def make_bucket(files: FileStore) -> None:
    async with asyncio.timeout(PATIENCE_S):
        while True:
            with contextlib.suppress(UnavailableError):
                for key in KEYS:
                    await files.put(key, b"ready")
                return await files.delete(*KEYS)
            await asyncio.sleep(1)


if __name__ == "__main__":
    asyncio.run(make_bucket(FileStore(os.environ["HOOKLINE_FILES_URL"])))
    print("The bucket is ready.")
