// Prints each event once.
//   npm install
//   node subscriber.mjs ipc://$XDG_RUNTIME_DIR/wearcam/events
import { decode } from "@msgpack/msgpack";
import { Subscriber } from "zeromq";

const socket = new Subscriber();
socket.connect(process.argv[2] ?? "ipc:///run/wearcam/events");
socket.subscribe("event.");

const last = {};
for await (const [, payload] of socket) {
  const { v, run_id, seq, hand, kind, state, object, t_s } = decode(payload);
  if (v !== 1) throw new Error(`messages of version ${v} are not known here`);
  // The daemon repeats its latest events whenever someone subscribes.
  if (last[hand] === `${run_id} ${seq}`) continue;
  last[hand] = `${run_id} ${seq}`;
  console.log(t_s.toFixed(2), hand, kind, state, object ?? "");
}
