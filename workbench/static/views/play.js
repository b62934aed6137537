// Play: record a game, or watch an agent beside its tree and take over from it.
import { go, link, params } from "../address.js";
import { GONE, get } from "../api.js";
import { button, card, checkbox, field, fill, h, hint, isTaken, key, row, select, table } from "../dom.js";
import { count, value, words } from "../format.js";
import { Game } from "../game.js";
import { complain, notify } from "../notices.js";
import { Screen } from "../screen.js";
import { treePicture } from "../tree.js";

const SPEEDS = [
  [1, "full"],
  [0.5, "half"],
  [0.25, "quarter"],
  [0.1, "tenth"],
];
const KEYS = [
  [["←", "↑", "→", "↓"], "move; also W A S D, or a gamepad"],
  [["Space"], "fire"],
  [["P"], "pause"],
  [["."], "one frame, with the keys that are held"],
  [["M"], "slow motion"],
  [["R"], "hold to rewind"],
  [["Enter"], "store the game and start the next"],
];

export async function show(root, catalogue) {
  const { game: name = "space_invaders", agent, protocol, name: dataset } = params;
  const chosen = { game: name, agent, name: dataset, protocol: protocol ?? "noop" };
  const game = new Game(catalogue.collection?.settings ?? chosen);
  const recordings = h("div");
  const [screen, blend] = television(game);
  const beside = game.settings.agent ? agentPanel(game) : keysPanel();
  const stored = card("Recordings", recordings);
  const side = h(
    "div",
    { class: "stack" },
    controls(game, catalogue, recordings),
    beside,
    !catalogue.collection && stored,
  );
  const layout = h("div", { class: game.settings.agent ? "arcade watching" : "arcade" }, screen, side);
  const toolbar = h("div", { class: "toolbar" }, pickers(game, catalogue), blend);
  fill(root, h("div", { class: "desk" }, toolbar, layout));
  listRecordings(recordings, game, catalogue);
  await game.start().catch((error) => {
    complain(error);
    fill(root.querySelector(".banner"), error.message);
  });
}

function pickers(game, { games, named, pretrained, protocols, collection }) {
  const { settings } = game;
  if (collection) return h("b", {}, `Collecting ${words(settings.game)}`);
  const stored = named.filter((found) => found.kind === "agent" && found.summary.game === settings.game);
  const builtIn = pretrained.includes(settings.game) ? ["pretrained", "random"] : ["random"];
  const agents = [...new Set([...stored.map((found) => found.name), ...builtIn, settings.agent])].filter(Boolean);
  const name = h("input", { value: settings.name, class: "long", onchange: () => go({ name: name.value.trim() }) });
  game.addEventListener("start", () => (name.placeholder = game.about.name));
  const pickGame = (picked) => go({ game: picked, agent: null, name: null });
  return [
    field(
      "Game",
      select(
        games.map((known) => [known, words(known)]),
        settings.game,
        pickGame,
      ),
    ),
    field(
      "Player",
      select([["", "you"], ...agents], settings.agent ?? "", (agent) => go({ agent })),
    ),
    field(
      "Protocol",
      select(protocols, settings.protocol, (protocol) => go({ protocol })),
    ),
    field("Record into", name),
  ];
}

function television(game) {
  const screen = new Screen();
  const banner = h("div", { class: "banner", role: "status" }, "Loading…");
  const [frame, score, lives] = ["frame", "score", "lives"].map((id) => h("b", { id }));
  const action = h("b", { id: "action" });
  const facts = Object.entries({ frame, score, lives, action }).map(([title, b]) => h("span", {}, `${title} `, b));
  let blending = false;
  const announce = () => {
    const text = bannerText(game);
    if (banner.textContent !== text) banner.textContent = text;
  };
  game.addEventListener("start", () => screen.tune(game.about.palette));
  game.addEventListener("state", announce);
  game.addEventListener("frame", () => {
    screen.draw(game.frame.codes, blending ? game.earlier?.codes : null);
    for (const b of [frame, score, lives, action]) {
      const text = value(game.frame[b.id]);
      if (b.textContent !== text) b.textContent = text;
    }
    announce();
  });
  screen.element.append(banner);
  const element = h("div", { class: "stack" }, screen.element, h("div", { class: "readout" }, facts));
  return [element, checkbox("Blend frames", false, (on) => (blending = on))];
}

function bannerText({ state, frame, rewinding, agentPlays, finished, played }) {
  if (finished) return "Done. You can close this tab.";
  if (state === "closed") return `${GONE} It will recover this game.`;
  if (state === "loading" || state === "stored") return "Loading…";
  if (rewinding) return "Rewinding";
  if (frame.end)
    return `${frame.end === "game_over" ? "Game over" : "The end"}. Enter ${played ? "stores it" : "plays again"}; R rewinds.`;
  if (state === "paused" || (state === "ready" && agentPlays)) return "Paused. P goes on.";
  return state === "ready" ? "Press an arrow key or Space to play" : "";
}

function controls(game, catalogue, recordings) {
  let stored = 0;
  async function end(keep, last = false) {
    if (!game.isOn) return;
    const kept = await game.end(keep);
    if (kept) {
      stored += 1;
      notify(`Stored episode ${kept.episodes - 1} of ${kept.name}.`);
      listRecordings(recordings, game, await get("catalogue"));
    }
    game.finished = stored > 0 && (last || stored === catalogue.collection?.episodes);
    if (game.finished) game.seat.socket.close();
    else await game.start();
  }
  const discard = () => (!game.played || confirm("Discard this game? It cannot be brought back.")) && end(false);
  const pause = button("Pause", () => game.togglePause(), { class: "steady", title: "P" });
  const swap = game.settings.agent && button("Take over", () => game.swapPlayer(), { title: "T" });
  const speed = select(SPEEDS, 1, (chosen) => (game.speed = Number(chosen)));
  const rewind = button("Rewind", null, { title: "Hold this, or R", onpointerdown: () => game.setRewinding(true) });
  const keep = button("Store game", () => end(true), { class: "primary", title: "Enter" });
  const describe = () => {
    const texts = new Map([
      [pause, game.state === "running" ? "Pause" : "Play"],
      [swap, game.agentPlays ? "Take over" : "Hand back"],
      [keep, game.played || !swap ? "Store game" : "Next game"],
    ]);
    for (const [control, text] of texts) if (control && control.textContent !== text) control.textContent = text;
  };
  for (const event of ["state", "frame"]) game.addEventListener(event, describe);
  const commands = {
    p: () => game.togglePause(),
    ".": () => game.singleStep(),
    m: () => (speed.value = game.speed = game.speed === 1 ? 0.25 : 1),
    r: () => game.setRewinding(true),
    t: () => game.swapPlayer(),
    enter: () => end(true),
  };
  addEventListener("keydown", (event) => {
    if (!isTaken(event) && (!event.repeat || event.key === ".")) commands[event.key.toLowerCase()]?.();
  });
  addEventListener("keyup", (event) => event.key.toLowerCase() === "r" && game.setRewinding(false));
  addEventListener("pointerup", () => game.setRewinding(false));
  const finish = catalogue.collection && button("Finish", () => end(true, true));
  const step = button("Step", () => game.singleStep(), { title: "." });
  return row(pause, step, rewind, field("Speed", speed), swap, keep, button("Discard", discard), finish);
}

function keysPanel() {
  const lines = KEYS.map(([keys, meaning]) => [h("dt", {}, keys.map(key)), h("dd", {}, meaning)]);
  return card("Keys", h("dl", {}, lines), hint("A game is recorded as you play, and is kept if you leave this page."));
}

function agentPanel(game) {
  const [picture, answers] = [h("div"), h("ol", { class: "answers" })];
  let [tree, shown] = [null, ""];
  game.addEventListener("start", () => {
    [tree, shown] = [game.about.tree && treePicture(game.about.tree), ""];
    fill(picture, tree?.element ?? hint("This agent is no tree, so it has no path to show."));
    answers.hidden = !tree;
  });
  game.addEventListener("frame", () => {
    const [path, lines] = game.agentPlays ? [game.frame.path, game.frame.answers] : [[], []];
    if (!tree || shown === (shown = lines.join())) return;
    tree.light(path);
    fill(
      answers,
      lines.map((line) => h("li", {}, line)),
    );
  });
  const help = hint(
    "An arrow key or Space takes over; ",
    key("T"),
    " hands back. A game is stored only if you play in it.",
  );
  return card(game.settings.agent, picture, answers, help);
}

function listRecordings(element, game, { named }) {
  const live = (found) => found.kind === "dataset" && /^(human|scripted)/.test(found.summary.player);
  const found = named.filter((known) => live(known) && known.summary.game === game.settings.game).slice(0, 5);
  const line = ({ name, summary }) => {
    const open = (view, text) => h("a", { href: link(view, { dataset: name, episode: summary.episodes - 1 }) }, text);
    return [
      name,
      count(summary.episodes, "game"),
      value(summary.mean),
      row(open("inspect", "Inspect"), open("label", "Label")),
    ];
  };
  element.parentElement.hidden = !found.length && Boolean(game.settings.agent);
  const none = hint("None of this game yet. Play, then press Enter.");
  fill(element, found.length ? table(["dataset", "size", "mean score", ""], found.map(line)) : none);
}
