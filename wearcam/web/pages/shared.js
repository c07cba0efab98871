"use strict";
// What the live page and the labelling page share.

const HANDS = ["left", "right"];
const $ = (id) => document.getElementById(id);
const token = new URLSearchParams(location.search).get("token");
const address = (path, query = {}) => `${path}?${new URLSearchParams({ token, ...query })}`;
const asking = (command) => (path, request) =>
  fetch(address(path), request).then((reply) => reply.json()).catch(() => ({ error: `wearcam ${command} does not answer` }));
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
