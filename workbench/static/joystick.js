// The five buttons of the joystick, from the keyboard and from any gamepad.
import { isTaken } from "./dom.js";

// By position on the keyboard, so that WASD is the same under every layout.
const KEYS = {
  ArrowUp: "up",
  ArrowDown: "down",
  ArrowLeft: "left",
  ArrowRight: "right",
  Space: "fire",
  KeyW: "up",
  KeyS: "down",
  KeyA: "left",
  KeyD: "right",
};
const PAD = { 0: "fire", 1: "fire", 2: "fire", 3: "fire", 12: "up", 13: "down", 14: "left", 15: "right" };
const PAD_START = 9;
const DEAD_ZONE = 0.4;

export class Joystick {
  #held = new Set(); // key codes
  #tapped = new Set(); // since the last frame: a tap between two frames still counts
  #pad = [];
  #startWasDown = false;

  /** `onpress` is called when a button goes down, and `onstart` for a gamepad's Start. */
  constructor(onpress, onstart) {
    Object.assign(this, { onpress, onstart });
    addEventListener("keydown", (event) => {
      if (!(event.code in KEYS) || isTaken(event)) return;
      event.preventDefault();
      this.#held.add(event.code);
      if (event.repeat) return;
      this.#tapped.add(event.code);
      onpress();
    });
    addEventListener("keyup", (event) => this.#held.delete(event.code));
  }

  release() {
    this.#held.clear();
    this.forgetTaps();
  }

  forgetTaps() {
    this.#tapped.clear();
  }

  /** Gamepads send no events, so call this on each animation frame. */
  poll() {
    const pads = document.hasFocus() ? [...(navigator.getGamepads?.() ?? [])].filter(Boolean) : [];
    const before = this.#pad;
    this.#pad = pads.flatMap(({ axes: [x, y], buttons }) => {
      const leaning = { left: x < -DEAD_ZONE, right: x > DEAD_ZONE, up: y < -DEAD_ZONE, down: y > DEAD_ZONE };
      const pressed = Object.keys(PAD).filter((n) => buttons[n]?.pressed);
      return [...Object.keys(leaning).filter((name) => leaning[name]), ...pressed.map((n) => PAD[n])];
    });
    if (this.#pad.some((name) => !before.includes(name))) this.onpress();
    const startIsDown = pads.some((pad) => pad.buttons[PAD_START]?.pressed);
    if (startIsDown && !this.#startWasDown) this.onstart();
    this.#startWasDown = startIsDown;
  }

  /** The buttons for the next frame. */
  read() {
    const keys = [...this.#held, ...this.#tapped].map((code) => KEYS[code]);
    this.forgetTaps();
    return [...new Set([...keys, ...this.#pad])];
  }
}
