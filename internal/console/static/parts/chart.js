// A line chart of the last few minutes. The pointer or the arrow keys choose a moment to read.

import { h } from "../lib/dom.js";
import { clock } from "../lib/format.js";

/** @import {Point} from "../lib/messages.js" */
/** @typedef {{label: string, color: string, value: (point: Point) => number | undefined}} Line a value is undefined in a gap */

export class Chart {
  /** @type {string | undefined} the time of the point that is being read */
  #chosen;

  /**
   * @param {(value: number) => string} format
   * @param {Line[]} lines the first is filled
   */
  constructor(format, ...lines) {
    this.format = format;
    this.lines = lines;
  }

  /**
   * @param {string} title
   * @param {Point[]} points
   */
  view(title, points) {
    const at = points.findIndex((point) => point.time === this.#chosen);
    const read = points.at(at);
    const legend = this.lines.map((line) => {
      const value = read && line.value(read);
      return h("span", { class: line.color }, h("i"), line.label, h("strong", null, value === undefined ? "–" : this.format(value)));
    });
    return h("section.card.chart", { "aria-label": title },
      h("div.chart-head", null, h("h2", null, title), h("small", null, at >= 0 && read ? clock(read.time) : "now")),
      h("div.legend", null, legend),
      points.length < 2 ? h("p.nothing", null, "The first readings are on their way.") : this.#plot(title, points, at));
  }

  /**
   * @param {string} title
   * @param {Point[]} points
   * @param {number} at the index of the chosen one, or -1
   */
  #plot(title, points, at) {
    const last = points.length - 1;
    const top = roundUp(Math.max(...points.flatMap((point) => this.lines.map((line) => line.value(point) ?? 0))));
    const choose = (/** @type {number} */ index) => (this.#chosen = points[Math.max(0, Math.min(last, Math.round(index)))]?.time);
    const release = () => (this.#chosen = undefined);
    const paths = this.lines.map((line, n) => {
      const runs = runsOf(points.map((point) => line.value(point)), top);
      return h("g", { class: line.color },
        n === 0 && h("path.area", { d: runs.map((run) => `M${run[0]?.[0]},100L${run.join("L")}V100Z`).join("") }),
        h("path.line", { d: runs.map((run) => `M${run.join("L")}h0`).join("") }));
    });
    return h("div.plot", null,
      h("div.y-axis", { "aria-hidden": "true" }, [top, top / 2, 0].map((value) => h("span", null, this.format(value)))),
      h("div.canvas", {
        tabindex: 0, role: "img", "aria-label": `${title}: the arrow keys read earlier values`, onpointerleave: release, onblur: release,
        onpointermove(event) {
          const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
          choose(((/** @type {PointerEvent} */ (event).clientX - box.left) / box.width) * last);
        },
        onkeydown(event) {
          const step = { ArrowLeft: -1, ArrowRight: 1 }[/** @type {KeyboardEvent} */ (event).key];
          if (step) choose((at < 0 ? last : at) + step);
        },
      }, h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
        h("path.grid", { d: "M0,0H100M0,50H100M0,100H100" }), paths.reverse(), at >= 0 && h("path.cursor", { d: `M${(100 * at) / last},0V100` }))),
      h("div.x-axis", { "aria-hidden": "true" }, [points[0], points[last]].map((point) => h("span", null, point && clock(point.time)))));
  }
}

/**
 * Places values in a square of 100, and splits them at their gaps.
 * @param {(number | undefined)[]} values
 * @param {number} top
 */
function runsOf(values, top) {
  /** @type {[string, string][][]} */
  const runs = [[]];
  for (const [i, value] of values.entries()) {
    if (value === undefined) runs.push([]);
    else runs.at(-1)?.push([((100 * i) / (values.length - 1)).toFixed(2), (100 - (100 * value) / top).toFixed(2)]);
  }
  return runs.filter((run) => run.length > 0);
}

/** @param {number} peak the result is a round number above it, whose half is round too */
function roundUp(peak) {
  if (peak <= 0) return 1;
  const power = 10 ** Math.floor(Math.log10(peak));
  return power * ([1.2, 1.6, 2, 3, 4, 6, 8].find((step) => step * power >= peak) ?? 10);
}
