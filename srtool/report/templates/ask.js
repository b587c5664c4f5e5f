// The picked formula's answer. `settings`, `encode` and `formulas` come from the model.

const inputs = settings.inputs.map((facts, n) => new Input(facts, all(".control")[n]));
const currentRow = () => Object.fromEntries(inputs.map((input) => [input.name, input.cell()]));
let picked = settings.chosen;

// Multilinear interpolation in a table of reaches, from the input at `axis` on. NaN beyond it.
function lookUp(table, reaches, x, axis = 0, offset = 0) {
  if (axis === table.knots.length) return reaches[offset];
  const knots = table.knots[axis],
    { index, kind } = inputs.find((input) => input.name === table.inputs[axis]);
  const value = kind === "category" && x[index] < 0 ? knots.length - 1 : x[index];
  const next = knots.findIndex((knot) => knot >= value);
  const at = (place) => lookUp(table, reaches, x, axis + 1, offset * knots.length + place);
  if (knots[next] === value) return at(next);
  if (next < 1) return NaN;
  const share = (value - knots[next - 1]) / (knots[next] - knots[next - 1]);
  return (1 - share) * at(next - 1) + share * at(next);
}

// The prediction, or each class's probability, and the interval if there is one.
function answer(formula, row) {
  const x = encode(row),
    values = [formula.value(x)].flat(),
    { table } = formula;
  const limits = table
    ? table.reaches.map((reaches) => values[0] + lookUp(table, reaches, x))
    : formula.limits.map((limit) => (formula.counts ? Math.round(limit(x)) : limit(x)));
  return {
    x,
    values,
    lower: Math.min(limits[0], values[0]),
    upper: Math.max(limits[1], values[0]),
  };
}

function update() {
  const formula = formulas[picked],
    row = currentRow(),
    now = answer(formula, row);
  const panel = all(".picked")[picked];
  const digits = Math.max(
    3,
    now.upper > now.lower ? digitsFor(now.values[0], now.upper - now.lower) + 1 : 4,
  );
  all(".value", panel).forEach((element, n) => show(element, now.values[n], digits));
  all(".limit", panel).forEach((element, n) => show(element, n ? now.upper : now.lower, digits));
  all(".interval", panel).forEach((element) => (element.hidden = Number.isNaN(now.upper)));
  const parts = formula.parts.map((part) => part(now.x));
  all(".part-value", panel).forEach((element, n) => show(element, parts[n]));
  const lengths = settings.classes.length ? now.values : parts;
  const longest = settings.classes.length ? 1 : Math.max(...parts.map(Math.abs)) || 1;
  all(".bar span", one(".parts", panel)).forEach((bar, n) => {
    bar.style.width = `${(100 * Math.abs(lengths[n] || 0)) / longest}%`;
    bar.classList.toggle("negative", lengths[n] < 0);
  });
  const isFree = [formula.unguarded(now.x)].flat().every((value, n) => value === now.values[n]);
  one(".guarded", panel).hidden = isFree || Number.isNaN(now.values[0]);
  one(".unknown", panel).hidden = !Number.isNaN(now.values[0]);

  const used = inputs.filter((input) => formula.inputs.includes(input.name));
  for (const input of inputs) {
    const isUsed = used.includes(input),
      widens = formula.intervalInputs.includes(input.name);
    input.element.hidden = !isUsed && !widens;
    input.element.classList.toggle("interval-only", !isUsed);
    input.element.classList.toggle("no-curve", !isUsed || input.name === settings.denominator);
    one(".outside", input.element).hidden = !input.isOutside;
  }
  one(".extrapolated", panel).hidden = !used.some((input) => input.isOutside);
  drawCurves(
    formula,
    row,
    now,
    used.filter((input) => input.name !== settings.denominator),
  );
}

function pick(position) {
  picked = position;
  for (const panels of [".picked", ".size"])
    all(panels).forEach((panel, n) => (panel.hidden = n !== position));
  all(".explained").forEach((part) => (part.hidden = position !== settings.chosen));
  all("#front input").forEach((radio, n) => (radio.checked = n === position));
  all("#size").forEach((select) => (select.selectedIndex = position));
  update();
}

// Parts of the page come and go with the size. The control that picked it must stay where it is.
function pickAt(control, position) {
  const before = control.getBoundingClientRect().top;
  pick(position);
  scrollBy(0, control.getBoundingClientRect().top - before);
}

function select(term) {
  for (const part of all("[data-term]")) {
    const isOwn = part.dataset.term.split(" ").includes(term);
    part.classList.toggle("selected", isOwn);
    if (part.matches("button")) part.ariaPressed = isOwn;
    if (part.matches(".origin")) part.hidden = !isOwn;
  }
}

// A browser would put old values back in the form without telling the script. So the form opts out
// of that, and the page keeps its own state with each entry of the history.
// The digest of the script tells a report that was written afresh from the one that was left.
const digest = one("meta[http-equiv]").content;
const remember = () =>
  history.replaceState({ digest, picked, values: inputs.map((input) => input.value) }, "");
for (const event of ["change", "hashchange"]) addEventListener(event, remember);

all("#front input").forEach((radio, n) => (radio.onchange = () => pickAt(radio, n)));
all("#size").forEach((list) => (list.oninput = () => pickAt(list, list.selectedIndex)));
for (const button of all(".back"))
  button.onclick = () => {
    pick(settings.chosen);
    remember();
  };
for (const button of all("button[data-term]"))
  button.onclick = () => select(button.ariaPressed === "true" ? null : button.dataset.term);

if (history.state?.digest === digest) {
  picked = history.state.picked;
  inputs.forEach((input, n) => Object.assign(input, { value: history.state.values[n] }).write());
}
pick(picked);
