"use strict";
// The labelling page: keys, pictures and saving.

const detail = new Timeline($("detail")), overview = new Timeline($("overview"));
const page = { hand: "right", t_s: 0, window_s: 16, candidates_s: { left: [], right: [] }, untouched: true };
let stretches;

const current = () => stretches.at(page.hand, page.t_s);

function say(text, isBad = false) {
  $("saved").textContent = text;
  $("saved").className = isBad ? "bad" : "quiet";
}

/** The server's answer. Every failure comes as its `error`. */
const ask = asking("label");

async function save() {
  if (page.isSaving || page.savedLabels === stretches.labels) return;
  page.isSaving = true;
  say("Saving…");
  const { labels } = stretches;
  const answer = await ask("/labels", { method: "PUT", body: JSON.stringify({ revision: page.revision, labels }) });
  page.isSaving = false;
  if (answer.error) return say(`Not saved: ${answer.error}`, true);
  Object.assign(page, { revision: answer.revision, savedLabels: labels });
  say("Saved");
  save();
}

async function showPictures() {
  if (page.isLoading || page.shown_s === page.t_s) return;
  page.isLoading = true;
  const { t_s } = page, images = [...document.querySelectorAll("#views img")];
  const picture = (view) => fetch(address(`/picture/${view}`, { t_s })).then((reply) => (reply.status === 200 ? reply.blob() : null));
  // All views change together, so that they never show different moments.
  const blobs = await Promise.all(images.map((image) => picture(image.dataset.view).catch(() => null)));
  images.forEach((image, index) => {
    URL.revokeObjectURL(image.src);
    if (blobs[index]) image.src = URL.createObjectURL(blobs[index]);
    else image.removeAttribute("src");
  });
  Object.assign(page, { shown_s: t_s, isLoading: false });
  $("views").dataset.shown = t_s;
  showPictures();
}

function describe(span) {
  const what = span.label ?? span.guess, words = [what?.state, what?.object, what?.gesture].filter(Boolean).join(", ");
  const verdict = span.label ? `labelled ${words}` : span.guess ? `not reviewed; the model guesses ${words} (${Math.round(100 * what.certainty)}%)` : "no label";
  return `${span.hand === "left" ? "Left" : "Right"} hand, ${clock(span.start_s)} to ${clock(span.end_s)}: ${verdict}`;
}

function draw() {
  const span = current();
  detail.drawDetail(stretches, page.candidates_s, span, page.t_s, page.window_s);
  overview.drawOverview(stretches, page.t_s);
  drawFlags();
  $("clock").textContent = `${clock(page.t_s)} of ${clock(stretches.duration_s)}`;
  $("described").textContent = describe(span);
  $("described").className = span.label?.state ?? "";
  showPictures();
}

function listDoubts() {
  $("doubts").replaceChildren(...stretches.doubts(6).map((doubt) => {
    const row = document.createElement("li"), button = row.appendChild(document.createElement("button"));
    button.textContent = `${Math.round(100 * doubt.certainty)}%\t${doubt.hand}\t${doubt.state}\t${clock(doubt.start_s)} to ${clock(doubt.end_s)}`;
    button.onclick = () => (button.blur(), goTo(doubt.middle_s, doubt.hand));
    return row;
  }));
}

function goTo(t_s, hand = page.hand) {
  Object.assign(page, { hand, untouched: false, t_s: toMs(Math.max(Math.min(t_s, stretches.duration_s - page.frame_s / 2), 0)) });
  draw();
}

const stepFrames = (count) => goTo((Math.round(page.t_s / page.frame_s) + count) * page.frame_s);

function jump(direction) {
  const ahead = [...page.candidates_s[page.hand], ...stretches.edges(page.hand)].map((at_s) => direction * (at_s - page.t_s));
  const nearest_s = ahead.reduce((best, each) => (each > 0.002 ? Math.min(best, each) : best), Infinity);
  if (nearest_s < Infinity) goTo(page.t_s + direction * nearest_s);
}

function nextDoubt() {
  const doubts = stretches.doubts(200), here = doubts.findIndex((each) => covers(each, page.hand, page.t_s));
  const doubt = doubts[(here + 1) % doubts.length];
  if (doubt) goTo(doubt.middle_s, doubt.hand);
}

function togglePlay() {
  const from_s = page.t_s, start_ms = performance.now();
  page.player = page.player ? clearInterval(page.player) : setInterval(() => {
    const t_s = from_s + (performance.now() - start_ms) / 1000;
    goTo(t_s);
    if (t_s >= stretches.duration_s) togglePlay();
  }, 40);
}

function edit(change) {
  change(current());
  listDoubts();
  draw();
  save();
}

function askName(field) {
  const input = $("name"), span = current();
  const known = new Set(stretches.labels.map((each) => each.object).filter(Boolean));
  $("object").replaceChildren(...[...known].map((name) => new Option(name)));
  input.setAttribute("list", field);
  Object.assign(input, { hidden: false, value: span[field] ?? "", placeholder: `${field}, then Enter` });
  input.focus();
  input.select();
  input.onblur = () => (input.hidden = true);
  input.onkeydown = (event) => {
    event.stopPropagation();
    if (event.key === "Enter") edit(() => stretches.set(span, { state: "active", [field]: input.value.trim() || null }));
    if (event.key === "Enter" || event.key === "Escape") input.blur();
  };
}

const KEYS = {
  arrowleft: (event) => stepFrames(event.shiftKey ? -Math.round(1 / page.frame_s) : -1),
  arrowright: (event) => stepFrames(event.shiftKey ? Math.round(1 / page.frame_s) : 1),
  arrowup: () => goTo(page.t_s, "left"),
  arrowdown: () => goTo(page.t_s, "right"),
  home: () => goTo(0),
  end: () => goTo(Infinity),
  ",": () => jump(-1),
  ".": () => jump(1),
  " ": togglePlay,
  "+": () => ((page.window_s = Math.max(page.window_s / 2, 2)), draw()),
  "-": () => ((page.window_s = Math.min(page.window_s * 2, 512)), draw()),
  n: nextDoubt,
  b: () => nextFlag(),
  enter: () => edit((span) => span.guess && stretches.set(span, { state: span.guess.state, gesture: span.guess.gesture, object: span.guess.object })),
  f: () => edit((span) => stretches.set(span, { state: "free" })),
  a: () => edit((span) => stretches.set(span, { state: "active" })),
  o: () => askName("object"),
  g: () => askName("gesture"),
  s: () => edit((span) => stretches.split(span, page.t_s)),
  m: () => edit((span) => (span.label ? stretches.merge(span) : say("Label this stretch first, then merge the next into it"))),
  x: () => edit((span) => span.label && stretches.replace([span.label], [])),
  z: () => edit(() => stretches.travel(stretches.done, stretches.undone)),
  y: () => edit(() => stretches.travel(stretches.undone, stretches.done)),
};

async function followGuesses() {
  const answer = await ask("/guesses");
  if (answer.error) return setTimeout(followGuesses, 700);
  stretches.guesses = answer.guesses.map((each) => ({ ...each, start_s: toMs(each.start_s), end_s: toMs(Math.min(each.end_s, stretches.duration_s)) })).filter((each) => each.start_s < each.end_s);
  page.candidates_s = answer.candidates_s;
  $("progress").textContent = answer.is_done ? "" : `The model has looked at ${Math.floor((100 * answer.done_s) / stretches.duration_s)}%`;
  listDoubts();
  const [least] = stretches.doubts(1);
  if (answer.is_done && page.untouched && least) goTo(least.middle_s, least.hand);
  else draw();
  if (answer.is_done) document.body.dataset.guessed = "";
  else setTimeout(followGuesses, 700);
}

async function start() {
  const answer = await ask("/labels");
  if (answer.error) return say(answer.error, true);
  stretches = new Stretches(answer.labels, toMs(answer.duration_s));
  Object.assign(page, { revision: answer.revision, frame_s: answer.frame_s, savedLabels: stretches.labels });
  say(`${answer.labels.length} labels`);
  document.onkeydown = (event) => {
    const key = event.key.toLowerCase();
    if (!Object.hasOwn(KEYS, key) || event.altKey || ((event.ctrlKey || event.metaKey) && !"zy".includes(key))) return;
    event.preventDefault();
    page.untouched = false;
    KEYS[key](event);
  };
  $("detail").onclick = (event) => goTo(detail.timeAt(event.offsetX), HANDS[Math.floor((event.offsetY - RULER_PX) / LANE_PX)]);
  $("overview").onclick = (event) => goTo(overview.timeAt(event.offsetX));
  window.onresize = draw;
  window.onbeforeunload = () => (page.savedLabels === stretches.labels ? undefined : true);
  draw();
  followGuesses();
  startMasks();
}

document.addEventListener("DOMContentLoaded", start);
