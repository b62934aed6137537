// What the drawn widgets share.
export const INK = { text: "#e4e8ee", dim: "#97a1b0", line: "#343c49", well: "#11151b", accent: "#5fb0ff" };
export const MONO = "11px ui-monospace, monospace";

/** A cleared context in CSS pixels, sharp on any display. */
export function freshContext(canvas, width, height) {
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = MONO;
  context.textBaseline = "middle";
  return context;
}
