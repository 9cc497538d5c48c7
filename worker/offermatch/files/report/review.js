// The review queue. Only the rows on screen are parsed and drawn, so its length costs little.
// Users' text reaches the page through text nodes alone.
"use strict";

const byId = (id) => document.getElementById(id);
const [rows, products] = byId("data").textContent.split("\n\n").map((part) => part.split("\n"));
const STORAGE_PREFIX = `offermatch:${byId("data").dataset.digest}:`;
const ROWS_SHOWN = 9;
const PLAIN_FIELDS = ["category", "description"];
const REASONS = {
  uncertain: "The model is not sure.",
  ambiguous_variant: "The offer does not say which variant it is.",
  pack_unclear: "The totals agree, but only one side gives a pack count.",
  word_substituted: "Another name stands in the same place.",
  gtin_conflict: "The barcode and the text disagree.",
  variant_conflict: "It looks like another variant.",
  existing_link_disagrees: "The offer is linked to another product today.",
  labelled_match: "Labelled a match; the model says it is not.",
  labelled_no_match: "Labelled no match; the model says it is one.",
};

// By row: {choice, at}. A choice is a candidate's place, "absent" or "reject".
const verdicts = new Map();
const history = [];
let current = 0;
let unsaved = false;

// A browser may deny storage or run out of it; the warning on leaving the page covers that.
function withStorage(use) {
  try {
    use(localStorage);
  } catch {}
}

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

const percent = (probability) => `${Math.round(100 * probability)}%`;
const rowAt = (index) => JSON.parse(rows[index]);
const candidatesOf = (row) => row.candidates.map(([place]) => JSON.parse(products[place]));
const barcodesOf = ({ fields }) => fields.gtins ?? (fields.gtin ? [fields.gtin] : []);

function piecesOf(listing) {
  const barcodes = barcodesOf(listing).map((code) => [code, code.replace(/[ -]/g, "").padStart(14, "0")]);
  return barcodes.length ? { ...listing.pieces, barcode: barcodes } : listing.pieces;
}

function wordsOf(listing) {
  return new Set(Object.values(piecesOf(listing)).flat().flatMap(([, words]) => words.split(" ")));
}

const isUnknown = (words, known) => words !== "" && words.split(" ").some((word) => !known.has(word));

function marked(pieces, known, className) {
  return pieces.flatMap(([text, words]) => [
    known && isUnknown(words, known) ? element("mark", className, text) : text,
    " ",
  ]);
}

// One line of the comparison for each field that some side states.
function comparisonLines(offer, candidates) {
  const sides = [offer, ...candidates];
  const lines = new Map();
  for (const name of new Set(sides.flatMap((side) => Object.keys(piecesOf(side))))) {
    // A barcode that only one side gives is no difference.
    const cell = (side, other, className) => {
      const comparable = other && (name !== "barcode" || barcodesOf(other).length);
      return marked(piecesOf(side)[name] ?? [], comparable && wordsOf(other), className);
    };
    lines.set(name, [cell(offer, candidates[0], "lacking"), ...candidates.map((side) => cell(side, offer, "extra"))]);
    if (name !== "title" || candidates.length < 2) continue;
    lines.set("lacks", [[], ...candidates.map((side) => {
      const known = wordsOf(side);
      return marked(offer.pieces.title.filter(([, words]) => isUnknown(words, known)), known, "lacking");
    })]);
  }
  const plain = (name, text) => lines.set(name, sides.map(({ fields }) => [text(fields)].filter(Boolean)));
  plain("price", (fields) => [fields.price?.toFixed(2), fields.price != null && fields.currency].filter(Boolean).join(" "));
  for (const name of PLAIN_FIELDS) plain(name, (fields) => fields[name]);
  plain("linked to", (fields) => fields.current_product_id);
  plain("id", (fields) => fields.offer_id ?? fields.product_id);
  return [...lines].filter(([, cells]) => cells.some((cell) => cell.length));
}

function drawCase() {
  const row = rowAt(current);
  const choice = verdicts.get(current)?.choice;
  const chips = row.evidence.map(({ what, offer_value, product_value, agrees }) =>
    element("span", agrees ? "chip agrees" : "chip", `${what}: ${offer_value || "none"} ${agrees ? "=" : "≠"} ${product_value || "none"}`));
  byId("why").replaceChildren(element("b", "", REASONS[row.reason] ?? row.reason), ...chips);

  const buttons = row.candidates.map(([, score], place) => {
    const button = element("button", "", element("kbd", "", `${place + 1}`), ` ${percent(score)}`);
    button.title = "This is the product";
    button.setAttribute("aria-pressed", choice === place);
    button.onclick = () => settle(place);
    return [button];
  });
  const line = (name, cells, className) =>
    element("tr", className, element("th", "", name.replace(/^attributes\./, "")), ...cells.map((cell) => element("td", "", ...cell)));
  byId("sides").replaceChildren(
    line("", [["Offer"], ...buttons], "head"),
    ...comparisonLines(row.offer, candidatesOf(row)).map(([name, cells]) => line(name, cells, name.split(".")[0])),
  );
  for (const id of ["absent", "reject"]) byId(id).setAttribute("aria-pressed", choice === id);
}

function drawList() {
  const first = Math.max(0, Math.min(current - (ROWS_SHOWN >> 1), rows.length - ROWS_SHOWN));
  byId("rows").replaceChildren(...rows.slice(first, first + ROWS_SHOWN).map((line, offset) => {
    const row = JSON.parse(line);
    const choice = verdicts.get(first + offset)?.choice;
    const confirmed = Number.isInteger(choice);
    const item = element("li", "",
      element("span", confirmed ? "confirmed" : "muted", confirmed ? "✓" : choice ? "✕" : "·"),
      element("span", "title", row.offer.fields.title),
      element("span", "muted", percent(row.probability)));
    item.setAttribute("aria-current", first + offset === current);
    item.onclick = () => show(first + offset);
    return item;
  }));
  byId("progress").textContent = `${verdicts.size.toLocaleString("en")} of ${rows.length.toLocaleString("en")} settled`;
  byId("position").value = current + 1;
  byId("download").disabled = !verdicts.size;
}

function show(index) {
  current = Math.max(0, Math.min(index, rows.length - 1));
  drawList();
  drawCase();
}

function record(index, verdict) {
  const key = STORAGE_PREFIX + index;
  if (verdict) verdicts.set(index, verdict);
  else verdicts.delete(index);
  withStorage((storage) => (verdict ? storage.setItem(key, JSON.stringify(verdict)) : storage.removeItem(key)));
  unsaved = true;
}

function settle(choice) {
  if (Number.isInteger(choice) && choice >= rowAt(current).candidates.length) return;
  history.push([current, verdicts.get(current)]);
  record(current, { choice, at: new Date().toISOString() });
  show(current + 1);
}

// Takes back the last verdict; with none from this visit, the shown row's.
function undo() {
  const [index, earlier] = history.pop() ?? [current, undefined];
  record(index, earlier);
  show(index);
}

// A Feedback record, with the offer and the products beside it so that it can be trained on.
function verdictLine([index, { choice, at }]) {
  const row = rowAt(index);
  const shown = candidatesOf(row);
  const chosen = shown[choice];
  // A duplicate entry of the chosen product is not a wrong answer.
  const spelling = (listing) => [...wordsOf(listing)].sort().join(" ");
  const rejected = shown.filter((each) => !chosen || spelling(each) !== spelling(chosen));
  return JSON.stringify({
    ...row.offer.fields,
    product_id: chosen?.fields.product_id ?? null,
    rejected_product_ids: rejected.map((each) => each.fields.product_id),
    not_in_catalogue: choice === "absent",
    offer_fingerprint: row.fingerprint,
    reviewer: byId("reviewer").value.trim() || null,
    decided_at: at,
    reviewed_products: shown.map((each) => each.fields),
  }) + "\n";
}

function download() {
  if (!verdicts.size) return;
  const inOrder = [...verdicts].sort(([, a], [, b]) => (a.at > b.at) - (a.at < b.at));
  const link = element("a");
  link.href = URL.createObjectURL(new Blob(inOrder.map(verdictLine), { type: "application/x-ndjson" }));
  link.download = "verdicts.jsonl";
  link.click();
  unsaved = false;
}

const ACTIONS = {
  previous: () => show(current - 1),
  next: () => show(current + 1),
  absent: () => settle("absent"),
  reject: () => settle("reject"),
  undo,
  download,
};
const KEYS = { k: "previous", arrowleft: "previous", j: "next", arrowright: "next", n: "absent", x: "reject", u: "undo", d: "download" };

for (const [id, action] of Object.entries(ACTIONS)) byId(id).onclick = action;
byId("position").onchange = ({ target }) => show(Math.trunc(target.valueAsNumber || 1) - 1);
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target instanceof HTMLInputElement) {
    if (event.key === "Enter" || event.key === "Escape") event.target.blur();
    return;
  }
  const name = KEYS[event.key.toLowerCase()];
  const action = /^[1-9]$/.test(event.key) ? () => settle(event.key - 1) : ACTIONS[name];
  // A key that is held down may move through the queue, but must not settle it.
  if (!action || (event.repeat && name !== "next" && name !== "previous")) return;
  event.preventDefault();
  action();
  byId("review").scrollIntoView({ block: "nearest" });
});
addEventListener("beforeunload", (event) => unsaved && verdicts.size && event.preventDefault());

withStorage((storage) => {
  for (const key of Object.keys(storage).filter((each) => each.startsWith(STORAGE_PREFIX))) {
    verdicts.set(Number(key.slice(STORAGE_PREFIX.length)), JSON.parse(storage.getItem(key)));
  }
});
show(rows.findIndex((_, index) => !verdicts.has(index)));
