"use strict";
// What the live page and the labelling page share.

const HANDS = ["left", "right"];
const $ = (id) => document.getElementById(id);
const token = new URLSearchParams(location.search).get("token");
const address = (path, query = {}) => `${path}?${new URLSearchParams({ token, ...query })}`;
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
