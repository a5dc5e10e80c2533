// A learning curve, with a baseline to read it against.

import { fill } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [480, 230, 50, 14, 22, 42];

const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Round values that cover low..high in about four steps.
function ticks(low, high) {
  const rough = (high - low || Math.abs(high) || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  return Array.from({ length: Math.max(last - first, 1) + 1 }, (_, at) => Number(((first + at) * step).toPrecision(6)));
}

// `points` are [x, y] pairs; `baseline` is {name, value}, or null.
export function chart(points, xName, yName, baseline) {
  const values = [...points.map(([, y]) => y), ...(baseline ? [baseline.value] : [])];
  const [xs, ys] = [ticks(0, Math.max(4, points.at(-1)[0])), ticks(Math.min(...values), Math.max(...values))];
  const x = (value) => LEFT + ((WIDTH - LEFT - RIGHT) * value) / xs.at(-1);
  const y = (value) => TOP + ((HEIGHT - TOP - BOTTOM) * (ys.at(-1) - value)) / (ys.at(-1) - ys[0]);
  const across = (value, kind) => svg("line", { class: kind, x1: LEFT, x2: WIDTH - RIGHT, y1: y(value), y2: y(value) });
  const text = (px, py, anchor, words) => svg("text", { x: px, y: py, "text-anchor": anchor }, String(words));
  const summary = `${yName} by ${xName}, from ${points[0][1].toFixed(3)} to ${points.at(-1)[1].toFixed(3)}`;
  return svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": summary },
    ys.flatMap((value) => [across(value), text(LEFT - 8, y(value) + 4, "end", value)]),
    xs.map((value) => text(x(value), HEIGHT - BOTTOM + 18, "middle", value)),
    text((LEFT + WIDTH - RIGHT) / 2, HEIGHT - 4, "middle", xName),
    baseline && [across(baseline.value, "baseline"), text(WIDTH - RIGHT, y(baseline.value) - 6, "end", baseline.name)],
    svg("polyline", { points: points.map(([px, py]) => `${x(px)},${y(py)}`).join(" ") }),
    points.map(([px, py]) => svg("circle", { cx: x(px), cy: y(py), r: 3 }, svg("title", {}, `${px}: ${py.toFixed(4)}`))),
  );
}
