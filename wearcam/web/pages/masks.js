"use strict";
// Hand masks on the labelling page: flagged frames, and boxes that restart the tracker.

const masks = { flags: [], image: document.querySelector("img[data-masked]") };

function drawFlags() {
  for (const { t_s } of masks.flags) overview.ink("bad").fillRect(overview.x(t_s), 12, 2, 6);
  const here = masks.flags.find(({ t_s }) => Math.abs(t_s - page.t_s) < page.frame_s / 2);
  if (masks.image) $("masks").textContent = masks.error ?? (masks.is_busy ? "Tracking…" : `${masks.flags.length} flagged frames${here ? `; this one: ${here.flag}` : ""}`);
}

function nextFlag() {
  const later = masks.flags.filter(({ t_s }, at, all) => t_s > page.t_s + 0.001 && !(t_s - all[at - 1]?.t_s < 0.5));
  if (masks.flags.length) goTo((later[0] ?? masks.flags[0]).t_s);
}

async function followMasks(request) {
  Object.assign(masks, { error: null }, await ask("/masks", request));
  page.shown_s = null;
  draw();
  if (masks.is_busy) setTimeout(followMasks, 500);
}

/** Where the pointer is, as shares of the picture, which may not fill its element. */
function shareAt({ clientX, clientY }) {
  const { naturalWidth, naturalHeight } = masks.image, { left, top, width, height } = masks.image.getBoundingClientRect();
  const scale = Math.min(width / naturalWidth, height / naturalHeight);
  return [0.5 + (clientX - left - width / 2) / (scale * naturalWidth), 0.5 + (clientY - top - height / 2) / (scale * naturalHeight)];
}

function startMasks() {
  if (!masks.image) return;
  masks.image.onpointerdown = (down) => {
    down.preventDefault();
    masks.image.setPointerCapture(down.pointerId);
    masks.image.onpointermove = ({ clientX, clientY }) => Object.assign($("box").style, {
      display: "block", left: `${Math.min(clientX, down.clientX)}px`, top: `${Math.min(clientY, down.clientY)}px`,
      width: `${Math.abs(clientX - down.clientX)}px`, height: `${Math.abs(clientY - down.clientY)}px`,
    });
    masks.image.onpointerup = (up) => {
      masks.image.onpointermove = masks.image.onpointerup = null;
      $("box").style.display = "none";
      const [x1, y1] = shareAt(down), [x2, y2] = shareAt(up), box = [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
      if (Math.min(box[2] - box[0], box[3] - box[1]) > 0.02) followMasks({ method: "POST", body: JSON.stringify({ t_s: page.t_s, hand: page.hand, box }) });
    };
  };
  followMasks();
}
