// Asks for one snapshot after another, so a slow link lowers the rate and never builds a backlog.
// Everything from the daemon reaches the page through textContent or a canvas, never as markup.

import { drawLatency, drawScene } from "./draw.js";

const LIVE_INTERVAL_MS = 50;
const SILENT_MS = 1000;
const SMALLEST_DRAG_PX = 4;

const element = (id) => document.getElementById(id);
const say = (id, text) => { element(id).textContent = text; };
const child = (tag, text) => Object.assign(document.createElement(tag), { textContent: text });
const list = (id, rows) => element(id).replaceChildren(...rows.flatMap(([name, text]) => [child("dt", name), child("dd", text)]));

let shown = null;
let drag = null;
let playing = false;
let shownPosition = null;
let answeredAt = performance.now();
let bestSharpness = 0;

async function decoded(address) {
  if (!address) return null;
  const image = Object.assign(new Image(), { src: address });
  await image.decode();
  return image;
}

function raiseAlarm(text) {
  element("alarm").hidden = !text;
  say("alarm", text ?? "");
  document.body.classList.toggle("stale", Boolean(text));
}

function showState(state) {
  say("state", state.replace("_", " "));
  element("state").className = state;
}

function draggedBox() {
  const [[x1, y1], [x2, y2]] = drag;
  return [Math.min(x1, x2), Math.min(y1, y2), Math.abs(x2 - x1), Math.abs(y2 - y1)];
}

function redraw() {
  if (!shown) return;
  const options = { energy: element("show-energy").checked, drag: drag && draggedBox() };
  drawScene(element("picture"), shown.snapshot, shown.picture, shown.size, options);
}

function showMotion(motion) {
  say("label", motion ? [motion.label.replace("_", " "), motion.speed].filter(Boolean).join(", ") : "unknown");
  element("quality").value = motion?.quality ?? 0;
  say("quality-text", motion ? motion.quality.toFixed(2) : "");
  say("motion-detail", motion ? motion.reason ?? `Energy: ${motion.energy.label.replace("_", " ")}, ${motion.energy.scene}` : "");
}

function showTarget(target) {
  const parts = ["confirmed"];
  if (target?.distance_m != null) parts.push(`${target.distance_m.toFixed(2)} m`);
  if (target?.heading_rad != null) parts.push(`${(target.heading_rad * 180 / Math.PI).toFixed(0)}°`);
  say("target", target ? parts.join(", ") : "none");
}

function showHealth(health) {
  showState(health?.state ?? "no data");
  element("problems").replaceChildren(...[...health?.problems ?? [], ...health?.shed ?? []].map((text) => child("li", text)));
  if (!health) return list("health", []);
  const board = [`${health.fps.toFixed(0)} fps`, health.memory_mib && `${health.memory_mib.toFixed(0)} MiB`,
    health.temperature_c && `${health.temperature_c.toFixed(0)} °C`, health.throttled && "throttled"];
  const stages = Object.entries(health.stages).map(([name, stage]) =>
    [name, `p99 ${stage.p99_ms?.toFixed(1) ?? "–"} ms, ${stage.dropped} skipped, ${stage.late} late`]);
  list("health", [["board", board.filter(Boolean).join(", ")], ...stages]);
}

function showFocus(sharpness, loupe) {
  if (!loupe) return say("sharpness", "no picture");
  element("loupe").getContext("2d").drawImage(loupe, 0, 0);
  bestSharpness = Math.max(bestSharpness, sharpness);
  say("sharpness", sharpness.toFixed(2));
  say("best-sharpness", `best ${bestSharpness.toFixed(2)}`);
}

async function show(snapshot) {
  const { messages, summaries, length } = snapshot;
  const [picture, loupe] = await Promise.all([snapshot.picture, snapshot.loupe].map(decoded));
  const size = snapshot.size ?? Object.values(messages).find((message) => message.size)?.size ?? [640, 480];
  shown = { snapshot, picture, size };
  raiseAlarm(snapshot.alarm);
  say("name", length ? snapshot.name : messages.health?.source ?? snapshot.name);
  say("frame", snapshot.frame === null ? "" : `frame ${snapshot.frame}`);
  element("scrubber").hidden = !length;
  element("stop").hidden = element("hint").hidden = Boolean(length);
  element("position").max = length ? length - 1 : 0;
  redraw();
  showMotion(messages.motion);
  showTarget(messages.symmetry?.target);
  list("others", ["symmetry", "objects", "tracks", "vehicle"].filter((topic) => summaries[topic]).map((topic) => [topic, summaries[topic]]));
  showHealth(messages.health);
  drawLatency(element("latency"), snapshot.latencies_ms, messages.health?.budget_ms);
  showFocus(snapshot.sharpness, loupe);
}

function play(on) {
  playing = on;
  say("play", on ? "Pause" : "Play");
}

async function refresh() {
  const slider = element("position"), recording = shown?.snapshot.length;
  if (playing) slider.stepUp(2);
  if (slider.value === slider.max) play(false);
  const position = slider.value;
  if (document.hidden || (recording && position === shownPosition)) return;
  const response = await fetch(`/snapshot?position=${position}`, { signal: AbortSignal.timeout(recording === null ? 3000 : 120000) });
  if (!response.ok) throw new Error(await response.text());
  await show(await response.json());
  shownPosition = position;
  answeredAt = performance.now();
}

function lostTheViewer() {
  raiseAlarm("No data: the link to the viewer is down");
  showState("no data");
}

async function poll() {
  const start = performance.now();
  await refresh().catch(lostTheViewer);
  setTimeout(poll, Math.max(5, LIVE_INTERVAL_MS - (performance.now() - start)));
}

async function ask(box) {
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch("/track", { method: "POST", headers, body: JSON.stringify({ box }) });
    if (!response.ok) return say("hint", await response.text());
    say("hint", box ? `Following it as track ${(await response.json()).id}.` : "Stopped all tracks.");
  } catch {
    say("hint", "The viewer did not answer.");
  }
}

function pointerPlace(event) {
  const area = element("picture").getBoundingClientRect();
  return [(event.clientX - area.left) / area.width, (event.clientY - area.top) / area.height]
    .map((share, axis) => Math.min(Math.max(share, 0), 1) * shown.size[axis] - 0.5);
}

const canvas = element("picture");
canvas.addEventListener("pointerdown", (event) => {
  if (!shown || shown.snapshot.length) return;
  canvas.setPointerCapture(event.pointerId);
  drag = [pointerPlace(event), pointerPlace(event)];
});
canvas.addEventListener("pointermove", (event) => {
  if (!drag) return;
  drag[1] = pointerPlace(event);
  redraw();
});
canvas.addEventListener("pointerup", () => {
  const box = drag && draggedBox();
  drag = null;
  if (box && Math.min(box[2], box[3]) >= SMALLEST_DRAG_PX) ask(box);
});
canvas.addEventListener("pointercancel", () => { drag = null; });
element("stop").addEventListener("click", () => ask(null));
element("play").addEventListener("click", () => {
  if (element("position").value === element("position").max) element("position").value = 0;
  play(!playing);
});
element("reset-peak").addEventListener("click", () => { bestSharpness = 0; });
element("show-energy").addEventListener("change", redraw);
addEventListener("resize", redraw);

// A request that hangs must not leave an old picture looking live.
setInterval(() => {
  if (shown?.snapshot.length === null && performance.now() - answeredAt > SILENT_MS) lostTheViewer();
}, 100);
// The token is in a cookie by now, and should not stay in the address bar or the history.
history.replaceState(null, "", "/");
poll();
