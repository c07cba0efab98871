"""What the fork server imports."""

import gc
import importlib

for name in ("daemon.loop", "learning.training", "web.report_page", "web.server"):
    importlib.import_module(f"wearcam.{name}")
for name in ("onnxruntime", "tests.forked"):
    importlib.import_module(name)
gc.freeze()  # or each fork copies every page that its collector looks at
