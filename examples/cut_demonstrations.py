"""Records, and marks an episode from each first grasp until both hands have rested. Ctrl-C ends it.

python examples/cut_demonstrations.py "stack the cups"
"""

import sys
import time

import wearcam
from wearcam.bus.control import request

REST_S = 1.0
LEASE_S = 10.0  # if this program dies, the daemon stops recording

print(request("record", timeout_s=30, lease_s=LEASE_S)["health"]["recording"]["folder"], flush=True)
holding, in_episode, busy_s = set(), False, 0.0
try:
    with wearcam.subscribe() as events:
        while True:
            if event := events.receive(timeout_s=0.25):
                (holding.add if event.state == "active" else holding.discard)(event.hand)
            if holding:
                busy_s = time.monotonic()
            if in_episode != (is_busy := time.monotonic() < busy_s + REST_S):
                in_episode = is_busy
                request("mark", kind="start" if in_episode else "end", task=" ".join(sys.argv[1:]))
                print("started" if in_episode else "ended", flush=True)
            request("record", action="renew", lease_s=LEASE_S)
except KeyboardInterrupt:
    request("record", action="stop")
