"""report.html."""

import html
import json
from typing import Any

from arealink.files.storage import Folder


def write_report(folder: Folder, summary: dict[str, Any]) -> None:
    """Write report.html in a folder that holds a run's results but perhaps not yet its summary."""
    folder.write_bytes("report.html", f"<pre>{html.escape(json.dumps(summary, indent=1))}</pre>".encode())
