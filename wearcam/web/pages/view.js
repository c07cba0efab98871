"use strict";
// The live page: it asks the server for news, draws them, and passes button presses on.

const HISTORY_S = 30;
const MASK_RGBA = [[0, 0, 0, 0], [80, 230, 120, 110], [255, 110, 230, 110]];
const REASONS = { not_seen: "not in view", unsure: "unsure: teach it this rig", lost: "camera lost" };
const page = { count: 0, health: null, events: { left: [], right: [] }, mask: null };

const bitmap = (base64) => createImageBitmap(new Blob([Uint8Array.from(atob(base64), (each) => each.charCodeAt(0))]));

async function tinted(png) {
  const source = await bitmap(png), canvas = new OffscreenCanvas(source.width, source.height), pen = canvas.getContext("2d");
  pen.drawImage(source, 0, 0);
  const pixels = pen.getImageData(0, 0, canvas.width, canvas.height);
  for (let at = 0; at < pixels.data.length; at += 4) pixels.data.set(MASK_RGBA[pixels.data[at]], at);
  pen.putImageData(pixels, 0, 0);
  return canvas;
}

async function showPreview({ jpegs, t_s }) {
  await Promise.all(Object.entries(jpegs).map(async ([role, jpeg]) => {
    const picture = await bitmap(jpeg), canvas = $(`${role}-view`).firstChild, pen = canvas.getContext("2d");
    const { width, height } = Object.assign(canvas, { width: picture.width, height: picture.height });
    pen.drawImage(picture, 0, 0);
    picture.close();
    if (role === "head" && page.mask && Math.abs(t_s - page.mask.t_s) < 0.4) pen.drawImage(page.mask.canvas, 0, 0, width, height);
    if (role !== "head" && $("aim").checked) {
      Object.assign(pen, { strokeStyle: "#fff", lineWidth: 2 }).setLineDash([6, 5]);
      pen.ellipse(width / 2, 0, 0.36 * width, 0.7 * height, 0, 0, Math.PI);
      pen.stroke();
    }
  }));
  document.body.dataset.shown = t_s;
}

function showHand(hand, event) {
  const card = $(`${hand}-hand`), words = [event?.object, event?.gesture, REASONS[event?.reason] ?? event?.reason];
  card.dataset.state = card.querySelector("b").textContent = event?.state ?? "unknown";
  card.querySelector(".detail").textContent = words.filter(Boolean).join(", ");
}

function showState(state) {
  const canvas = $("history"), scale = devicePixelRatio, pen = canvas.getContext("2d"), width = canvas.clientWidth;
  Object.assign(canvas, { width: width * scale, height: canvas.clientHeight * scale });
  pen.scale(scale, scale);
  pen.font = "13px system-ui, sans-serif";
  HANDS.forEach((hand, lane) => {
    const { event } = state[hand], top = lane * 29;
    const events = (page.events[hand] = page.events[hand].filter((each, at, all) => each.run_id === state.run_id && !(all[at + 1]?.t_s < state.t_s - HISTORY_S)));
    if (event && event.seq !== events.at(-1)?.seq) events.push(event);
    showHand(hand, event);
    pen.fillStyle = colour("panel");
    pen.fillRect(44, top, width, 26);
    for (const each of events) {
      pen.fillStyle = colour(each.state);
      pen.fillRect(44 + Math.max(1 + (each.t_s - state.t_s) / HISTORY_S, 0) * (width - 44), top, width, 26);
    }
    pen.fillStyle = colour("quiet");
    pen.fillText(hand, 0, top + 18);
  });
}

function setButton(id, text, isPressed, isEnabled = true) {
  Object.assign($(id), { textContent: text, ariaPressed: String(Boolean(isPressed)), disabled: !isEnabled });
}

function showHealth(health) {
  page.health = health;
  const recording = health.recording?.active ? health.recording : null, problems = [...health.warnings];
  const taped = recording ? ` · recording ${Math.round(recording.seconds)} s, episodes: ${recording.episodes}` : "";
  $("summary").textContent = `${health.model} on ${health.provider} · ${health.paused ? "paused" : `${Math.round(health.tick_rate_hz)} Hz`}${taped}`;
  for (const [slot, camera] of Object.entries(health.cameras)) {
    const figure = $(`${slot}-view`), isOk = camera.status === "ok";
    if (camera.error || (!figure && !isOk && !health.paused)) problems.push(`${slot} camera: ${camera.error ?? camera.status}`);
    if (!figure) continue;
    figure.hidden = false;
    Object.assign(figure.querySelector("span"), { className: isOk ? "" : "bad", textContent: isOk ? `${Math.round(camera.rate_hz)} Hz, ${camera.drops} dropped` : camera.status });
    if (!isOk) figure.firstChild.getContext("2d").reset();
  }
  if (health.recording?.stopped_because) problems.push(`recording stopped: ${health.recording.stopped_because}`);
  $("warnings").replaceChildren(...problems.map((text) => Object.assign(document.createElement("li"), { textContent: text })));
  setButton("pause", health.paused ? "Resume" : "Pause", health.paused);
  setButton("record", recording ? "Stop recording" : "Record", recording);
  setButton("episode", recording?.in_episode ? "End episode" : "Start episode", recording?.in_episode, recording);
  setButton("discard", "Discard episode", false, recording?.episodes > 0);
}

function beep(hz) {
  if (!page.audio) return;
  const tone = new OscillatorNode(page.audio, { frequency: hz });
  tone.connect(page.audio.destination);
  tone.start();
  tone.stop(page.audio.currentTime + 0.15);
}

function showTeaching({ is_busy, headline, text, place, seconds_left, is_countdown, step }) {
  const [title, instruction, clock] = $("prompt").children, phase = `${place} ${is_countdown}`;
  if (place && phase !== page.phase) beep(is_countdown ? 440 : 990);
  page.phase = phase;
  $("prompt").hidden = !is_busy;
  $("prompt").dataset.state = !place || is_countdown ? "" : step ? "active" : "free";
  title.textContent = headline ?? "";
  instruction.textContent = place ? `${text} (${place})` : text ?? "";
  clock.textContent = place ? `${is_countdown ? "in " : ""}${seconds_left}` : "";
  $("taught").textContent = is_busy ? "" : text ?? "";
}

function showSilence(text) {
  $("summary").textContent = text;
  HANDS.forEach((hand) => showHand(hand, null));
  document.querySelectorAll("main canvas").forEach((canvas) => canvas.getContext("2d").reset());
}

async function send(command, fields = {}) {
  const answer = await asking("view")(`/control/${command}`, { method: "POST", body: new URLSearchParams(fields) });
  Object.assign($("said"), { className: "bad", textContent: answer.error ?? "" });
  if (answer.health) showHealth(answer.health);
}

async function follow() {
  const rest = (ms) => new Promise((done) => setTimeout(done, ms));
  for (;;) {
    if (document.hidden) await rest(300); // a phone in a pocket costs the daemon nothing
    else try {
      const news = await (await fetch(address("/news", { after: page.count }), { signal: AbortSignal.timeout(2000) })).json();
      page.count = news.count;
      if (news.health) showHealth(news.health);
      if (news.state) showState(news.state);
      if (news.mask) page.mask = { t_s: news.mask.t_s, canvas: await tinted(news.mask.png) };
      if (news.preview) await showPreview(news.preview);
      if (!news.is_connected) showSilence("No daemon is running. Start one with wearcam run.");
      showTeaching(news.teaching);
    } catch {
      showSilence("wearcam view does not answer.");
      await rest(500);
    }
  }
}

$("pause").onclick = () => send(page.health?.paused ? "resume" : "pause");
$("record").onclick = () => send("record", { action: page.health?.recording?.active ? "stop" : "start" });
$("episode").onclick = () => send("mark", { kind: page.health.recording.in_episode ? "end" : "start", task: $("task").value });
$("discard").onclick = () => send("mark", { kind: "discard" });
$("stop-teaching").onclick = () => send("stop-teaching");
$("teach").onsubmit = (event) => {
  event.preventDefault();
  page.audio ??= new AudioContext();
  scrollTo(0, 0);
  send("teach", new FormData(event.target));
};
follow();
