"use strict";
// Draws the two timelines. Labels are solid bars, and guesses thin ones beneath them.

const GUTTER_PX = 56, RULER_PX = 22, LANE_PX = 64;
const clock = (t_s) => `${Math.floor(t_s / 60)}:${(t_s % 60).toFixed(2).padStart(5, "0")}`;

class Timeline {
  constructor(canvas) {
    this.canvas = canvas;
  }

  begin(from_s, to_s) {
    const { canvas } = this, scale = window.devicePixelRatio;
    canvas.width = canvas.clientWidth * scale;
    canvas.height = canvas.clientHeight * scale;
    Object.assign(this, { from_s, to_s, width: canvas.clientWidth, pen: canvas.getContext("2d"), inks: {} });
    this.pen.scale(scale, scale);
    this.pen.font = "13px system-ui, sans-serif";
    this.pen.textBaseline = "middle";
  }

  x(t_s) {
    return GUTTER_PX + ((t_s - this.from_s) / (this.to_s - this.from_s)) * (this.width - GUTTER_PX);
  }

  timeAt(x_px) {
    return this.from_s + ((x_px - GUTTER_PX) / (this.width - GUTTER_PX)) * (this.to_s - this.from_s);
  }

  ink(name, alpha = 1) {
    this.pen.fillStyle = this.pen.strokeStyle = this.inks[name] ??= colour(name);
    this.pen.globalAlpha = alpha;
    return this.pen;
  }

  box(span, top, height) {
    const left = this.x(Math.max(span.start_s, this.from_s)), right = this.x(Math.min(span.end_s, this.to_s));
    return [left, top, Math.max(right - left - 1, 1), height];
  }

  visible(spans, hand) {
    return spans.filter((each) => each.hand === hand && each.end_s > this.from_s && each.start_s < this.to_s);
  }

  drawDetail(stretches, candidates_s, current, t_s, window_s) {
    const from_s = Math.max(Math.min(t_s - window_s / 2, stretches.duration_s - window_s), 0);
    this.begin(from_s, Math.min(from_s + window_s, stretches.duration_s));
    const step_s = [0.2, 0.5, 1, 2, 5, 10, 30, 60].find((each) => (this.to_s - from_s) / each <= 12) ?? 300;
    for (let mark_s = Math.ceil(from_s / step_s) * step_s; mark_s < this.to_s; mark_s += step_s) {
      this.ink("quiet").fillText(clock(mark_s).replace(/\.00$/, ""), this.x(mark_s) + 4, 9);
      this.ink("line").fillRect(this.x(mark_s), 2, 1, RULER_PX - 4);
    }
    HANDS.forEach((hand, lane) => {
      const top = RULER_PX + lane * LANE_PX;
      this.ink(hand === current.hand ? "text" : "quiet").fillText(hand === current.hand ? `▸ ${hand}` : hand, 0, top + 20);
      this.ink("panel").fillRect(GUTTER_PX, top, this.width, LANE_PX - 8);
      for (const guess of this.visible(stretches.guesses, hand)) this.ink(guess.state, 0.55).fillRect(...this.box(guess, top + 42, 7));
      for (const label of this.visible(stretches.labels, hand)) {
        const box = this.box(label, top + 3, 34), text = label.object ?? label.state ?? "";
        this.ink(label.state ?? "unknown").fillRect(...box);
        if (this.pen.measureText(text).width + 12 < box[2]) this.ink("page").fillText(text, box[0] + 6, top + 20);
      }
      for (const at_s of candidates_s[hand]) if (at_s >= from_s && at_s <= this.to_s) this.ink("quiet").fillRect(this.x(at_s) - 1, top + 50, 2, 6);
      if (hand === current.hand) this.ink("text").strokeRect(...this.box(current, top + 1.5, 37));
    });
    this.ink("bad").fillRect(this.x(t_s) - 1, RULER_PX - 4, 2, 2 * LANE_PX);
  }

  drawOverview(stretches, t_s) {
    this.begin(0, stretches.duration_s);
    this.ink("quiet").fillText("all", 0, 15);
    HANDS.forEach((hand, lane) => {
      this.ink("panel").fillRect(GUTTER_PX, lane * 16, this.width, 14);
      for (const [spans, alpha] of [[stretches.guesses, 0.25], [stretches.labels, 1]]) {
        for (const span of this.visible(spans, hand)) this.ink(span.state ?? "unknown", alpha).fillRect(...this.box(span, lane * 16, 14));
      }
    });
    this.ink("bad").fillRect(this.x(t_s) - 1, 0, 2, 30);
  }
}
