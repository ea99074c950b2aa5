import shutil
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
UV = shutil.which("uv") or CHECKOUT / ".tools/bin/uv"
