"use strict";
// The user's labels, and the model's guesses beneath them. Only an edit ever makes a label.

const toMs = (t_s) => Math.round(t_s * 1000) / 1000;
const covers = (span, hand, t_s) => span.hand === hand && span.start_s <= t_s && t_s < span.end_s;

class Stretches {
  constructor(labels, duration_s) {
    this.labels = labels;
    this.cuts = []; // splits in time that has no label yet
    this.guesses = [];
    this.duration_s = duration_s;
    this.undone = [];
    this.done = [];
  }

  /** The label at this time, or else the unlabelled span around it, with the guess for it. */
  at(hand, t_s) {
    const label = this.labels.find((each) => covers(each, hand, t_s));
    if (label) return { ...label, label };
    const guess = this.guesses.find((each) => covers(each, hand, t_s));
    const span = { hand, start_s: 0, end_s: this.duration_s, state: null, gesture: null, object: null };
    for (const edge_s of this.edges(hand)) {
      if (edge_s <= t_s) span.start_s = Math.max(span.start_s, edge_s);
      else span.end_s = Math.min(span.end_s, edge_s);
    }
    return { ...span, guess };
  }

  edges(hand) {
    const spans = [...this.labels, ...this.guesses, ...this.cuts].filter((each) => each.hand === hand);
    return spans.flatMap((each) => [each.start_s, each.end_s]);
  }

  /** Guesses whose middle has no label, the least certain first. */
  doubts(count) {
    const found = [];
    for (const guess of [...this.guesses].sort((a, b) => a.certainty - b.certainty)) {
      const middle_s = (guess.start_s + guess.end_s) / 2;
      if (!this.labels.some((each) => covers(each, guess.hand, middle_s))) found.push({ ...guess, middle_s });
      if (found.length === count) break;
    }
    return found;
  }

  replace(removed, added, cuts = this.cuts) {
    this.done.push([this.labels, this.cuts]);
    this.undone = [];
    const rows = added.map(({ hand, start_s, end_s, state, gesture, object }) => ({ hand, start_s, end_s, state, gesture, object }));
    this.labels = [...this.labels.filter((each) => !removed.includes(each)), ...rows.filter((each) => each.start_s < each.end_s)];
    this.cuts = cuts;
  }

  set(span, fields) {
    const names = fields.state === "free" ? { gesture: null, object: null } : {};
    this.replace([span.label], [{ ...span, ...fields, ...names }]);
  }

  split(span, t_s) {
    if (span.label) this.replace([span.label], [{ ...span, end_s: t_s }, { ...span, start_s: t_s }]);
    else this.replace([], [], [...this.cuts, { hand: span.hand, start_s: t_s, end_s: t_s }]);
  }

  merge(span) {
    const next = this.at(span.hand, span.end_s);
    this.replace([span.label, next.label], [{ ...span, end_s: Math.max(next.end_s, span.end_s) }]);
  }

  travel(from, to) {
    if (!from.length) return;
    to.push([this.labels, this.cuts]);
    [this.labels, this.cuts] = from.pop();
  }
}
