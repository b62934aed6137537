// A live game as the player controls it: who has the joystick, and whether time runs, stands or goes back.
import { scripted } from "./api.js";
import { Joystick } from "./joystick.js";
import { Seat, runClock } from "./seat.js";

const REWOUND_PER_STEP = 2; // frames

/** It sends the events `start`, `frame` and `state`. */
export class Game extends EventTarget {
  // "loading", "ready" (a joystick key starts it), "running", "paused", "stored" or "closed"
  state = "loading";
  speed = 1;
  rewinding = false;
  agentPlays = false;
  played = false; // whether the keys have played any of it
  frame = null;
  #number = 0;

  constructor(settings) {
    super();
    this.settings = settings;
    this.seat = new Seat(() => this.#enter("closed"));
    this.joystick = new Joystick(
      () => this.#pressed(),
      () => this.togglePause(),
    );
    addEventListener("blur", () => this.#lostFocus());
    document.addEventListener("visibilitychange", () => document.hidden && this.#lostFocus());
    const speed = () => {
      if (this.rewinding && this.isOn) return this.speed;
      return this.state === "running" && !this.frame.end ? this.speed : 0;
    };
    runClock(speed, () => this.#step());
    const poll = () => {
      this.joystick.poll();
      requestAnimationFrame(poll);
    };
    poll();
  }

  get isOn() {
    return ["ready", "running", "paused"].includes(this.state);
  }

  #enter(state) {
    this.state = state;
    this.dispatchEvent(new Event("state"));
  }

  async start() {
    this.#enter("loading");
    await this.seat.opened;
    this.about = await this.seat.ask({ start: { ...this.settings, scripted, number: this.#number } });
    this.#number = this.about.number + 1;
    [this.agentPlays, this.played, this.frame] = [Boolean(this.settings.agent), false, null];
    this.dispatchEvent(new Event("start"));
    await this.#show({ rewind: 0 });
    this.#enter(this.agentPlays ? "running" : "ready");
  }

  /** Store the game, or discard it. Gives the dataset that it went into, if any. */
  async end(keep) {
    this.#enter("loading");
    const { kept } = await this.seat.ask(keep ? { keep } : { discard: true });
    this.#enter("stored");
    return kept;
  }

  async #show(message) {
    [this.earlier, this.frame] = [this.frame, await this.seat.ask(message)];
    this.dispatchEvent(new Event("frame"));
  }

  async #step() {
    this.played ||= !this.rewinding && !this.agentPlays;
    const move = this.agentPlays ? { agent: true } : { buttons: this.joystick.read() };
    try {
      await this.#show(this.rewinding ? { rewind: REWOUND_PER_STEP } : move);
    } catch (error) {
      this.rewinding = false;
      this.#enter("paused");
      throw error;
    }
  }

  #pressed() {
    if (!this.isOn) return;
    this.agentPlays = false;
    this.#enter(this.state === "ready" ? "running" : this.state);
  }

  #lostFocus() {
    this.joystick.release();
    this.rewinding = false;
    this.#wait();
  }

  /** Stand still until a joystick key is pressed. */
  #wait() {
    this.#enter(this.state === "running" ? "ready" : this.state);
  }

  togglePause() {
    this.joystick.forgetTaps();
    if (this.isOn) this.#enter(this.state === "running" ? "paused" : "running");
  }

  /** Pause, and play one frame with the buttons that are held. */
  singleStep() {
    if (!this.isOn) return;
    this.#enter("paused");
    this.#step();
  }

  /** After a rewind the game waits, so that the player can find the keys again. */
  setRewinding(on) {
    if (!this.isOn || on === this.rewinding) return;
    this.rewinding = on;
    this.#wait();
  }

  swapPlayer() {
    this.agentPlays = Boolean(this.settings.agent) && !this.agentPlays;
    this.#enter(this.state);
  }
}
