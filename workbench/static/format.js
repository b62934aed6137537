// Facts as a person reads them.
import { h } from "./dom.js";

export function value(fact) {
  if (fact === null || fact === undefined) return "–";
  if (typeof fact === "boolean") return fact ? "yes" : "no";
  if (typeof fact === "number")
    return fact.toLocaleString("en", { maximumFractionDigits: Math.abs(fact) < 10 ? 3 : 1 });
  if (typeof fact !== "object") return fact;
  const parts = Array.isArray(fact) ? fact.map(value) : Object.entries(fact).map(([k, v]) => `${k}: ${value(v)}`);
  return parts.slice(0, 12).join(", ") + (parts.length > 12 ? ` and ${value(parts.length - 12)} more` : "");
}

export const count = (number, noun) => `${value(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const words = (name) => name.replaceAll("_", " ");
export const when = (iso) => iso && new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 3);
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB"][power]}`;
}

export function facts(mapping) {
  const pair = ([name, fact]) => [h("dt", {}, words(name)), h("dd", {}, value(fact))];
  return h("dl", {}, Object.entries(mapping).map(pair));
}
