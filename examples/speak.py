"""Says aloud what is picked up. Needs espeak-ng, and a running daemon such as `wearcam demo --loop`."""

import subprocess

import wearcam

said = {}
for event in wearcam.subscribe():
    hold = event.run_id, event.grasp_id, event.object
    if event.state == "active" and said.get(event.hand) != hold:
        said[event.hand] = hold
        sentence = f"{event.hand} hand: {event.object or 'something'}"
        print(sentence, flush=True)
        subprocess.run(["espeak-ng", "--stdin"], input=sentence, text=True, check=False)
