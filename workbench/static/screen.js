// The television: colour codes on a canvas.
import { h } from "./dom.js";

export const WIDTH = 160;

export class Screen {
  constructor() {
    this.canvas = h("canvas", { width: WIDTH, height: 210, role: "img", "aria-label": "The game's screen" });
    this.element = h("div", { class: "screen" }, this.canvas);
    this.context = this.canvas.getContext("2d", { alpha: false });
  }

  /** `palette` has [red, green, blue] for each code. */
  tune(palette) {
    this.colours = new Uint32Array(Uint8Array.from(palette.flatMap((rgb) => [...rgb, 255])).buffer);
  }

  /** With `earlier` codes, the two are mixed, so that what is drawn on every other frame shows. */
  draw(codes, earlier = null) {
    const height = codes.length / WIDTH;
    if (this.image?.height !== height) {
      this.canvas.height = height;
      this.image = new ImageData(WIDTH, height);
    }
    const pixels = new Uint32Array(this.image.data.buffer);
    for (let at = 0; at < codes.length; at++) {
      const now = this.colours[codes[at]];
      const before = earlier ? this.colours[earlier[at]] : now;
      pixels[at] = (now & before) + (((now ^ before) & 0xfefefefe) >>> 1); // the mean of each channel
    }
    this.context.putImageData(this.image, 0, 0);
  }

  /** The [x, y] of the game's pixel under the pointer. */
  pixelAt(event) {
    const box = this.canvas.getBoundingClientRect();
    const within = (share, size) => Math.min(Math.max(Math.floor(share * size), 0), size - 1);
    const x = within((event.clientX - box.left) / box.width, WIDTH);
    return [x, within((event.clientY - box.top) / box.height, this.canvas.height)];
  }

  /** Frame a region of the game's pixels; null takes the frame away. */
  outline(region) {
    this.element.querySelector(".outline")?.remove();
    if (!region) return;
    const [across, down] = [100 / WIDTH, 100 / this.canvas.height];
    const place = `left:${region.x * across}%;top:${region.y * down}%`;
    const style = `${place};width:${region.width * across}%;height:${region.height * down}%`;
    this.element.append(h("div", { class: "outline", style }));
  }
}
