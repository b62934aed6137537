// The RAM as the paper's 32 by 32 grid of bits, four bytes a row, and beside it as numbers.
import { INK, freshContext } from "./canvas.js";
import { h } from "./dom.js";

const [BIT, ROW, MARGIN, NUMBER] = [9, 13, 26, 26]; // pixels
const BYTE = 8 * BIT + 3;
const NUMBERS = MARGIN + 4 * BYTE;
const [WIDTH, HEIGHT] = [NUMBERS + 4 * NUMBER + 2, 32 * ROW];

export class RamGrid {
  relevance = null; // [1024], or null for plain bits
  chosen = null; // an address

  constructor(onpick) {
    const style = `width:${WIDTH}px;height:${HEIGHT}px`;
    this.element = h("canvas", { class: "ram", style, role: "img", "aria-label": "The RAM as bits and bytes" });
    this.element.addEventListener("click", (event) => onpick(addressAt(event)));
    this.element.addEventListener("pointermove", (event) => {
      const address = addressAt(event);
      this.element.title = `ram[${address}] = ${this.ram?.[address]}. Click to plot it.`;
    });
  }

  /** Bytes that differ from those `before` stand out. */
  draw(ram = this.ram, before = this.before) {
    Object.assign(this, { ram, before });
    if (!ram) return;
    const context = freshContext(this.element, WIDTH, HEIGHT);
    const most = this.relevance && (Math.max(...this.relevance) || 1);
    context.textAlign = "right";
    for (let address = 0; address < 128; address++) {
      const [column, y] = [address % 4, (address >> 2) * ROW];
      for (let bit = 0; bit < 8; bit++) {
        const set = (ram[address] >> (7 - bit)) & 1;
        context.fillStyle = shade(set, this.relevance && this.relevance[8 * address + bit] / most);
        context.fillRect(MARGIN + column * BYTE + bit * BIT, y, BIT - 1, ROW - 1);
      }
      context.fillStyle = INK.dim;
      if (column === 0) context.fillText(address, MARGIN - 5, y + ROW / 2);
      if (ram[address] !== before[address]) context.fillStyle = "#ffd166";
      context.fillText(ram[address], NUMBERS + (column + 1) * NUMBER - 2, y + ROW / 2);
    }
    if (this.chosen === null) return;
    const [column, y] = [this.chosen % 4, (this.chosen >> 2) * ROW];
    Object.assign(context, { strokeStyle: INK.accent, lineWidth: 2 });
    context.strokeRect(MARGIN + column * BYTE - 1, y - 0.5, 8 * BIT + 1, ROW);
    context.strokeRect(NUMBERS + column * NUMBER + 1, y - 0.5, NUMBER, ROW);
  }
}

function shade(set, relevance) {
  if (relevance === null) return set ? "#d5dae2" : "#232a34";
  const [dull, bright] = set
    ? [
        [62, 70, 82],
        [255, 214, 120],
      ]
    : [
        [28, 34, 42],
        [214, 96, 20],
      ];
  return `rgb(${dull.map((channel, n) => channel + (bright[n] - channel) * relevance).join(" ")})`;
}

function addressAt({ offsetX: x, offsetY: y }) {
  const column = Math.floor(x < NUMBERS ? (x - MARGIN) / BYTE : (x - NUMBERS) / NUMBER);
  return 4 * Math.min(Math.max(Math.floor(y / ROW), 0), 31) + Math.min(Math.max(column, 0), 3);
}
