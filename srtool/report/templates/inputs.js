// One control for each input, and numbers as the page shows them.

const HOUR = 3600000,
  STEPS = 1000,
  POINTS = 120,
  POINTS_A_TURN = 8,
  MOST_POINTS = 3000;

function shown(value, digits = 4) {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  const rounded =
    size >= 10 ** digits && size < 1e9 ? Math.round(value) : +value.toPrecision(digits);
  const isPlain = size === 0 || (size >= 1e-4 && size < 1e9);
  return (isPlain ? String(rounded) : rounded.toExponential()).replaceAll("-", "−");
}

// Enough digits to tell apart values that differ by `gap`.
const digitsFor = (value, gap) =>
  Math.min(12, Math.max(1, Math.ceil(Math.log10(Math.abs(value / gap) || 1)) + 1));

function show(element, value, digits) {
  element.textContent = shown(value, digits);
  element.dataset.value = value;
}

// One input. Its `value` is encoded: a number, hours since the origin, or a level's position.
class Input {
  constructor(facts, element) {
    Object.assign(this, facts, { element });
    this.box = one("select, input:not([type=range])", element);
    this.slider = one("[type=range]", element);
    this.box.addEventListener("input", () => this.set(this.typed(), this.box));
    this.slider?.addEventListener("input", () => this.set(this.slid(), this.slider));
    if (this.kind === "number") this.value = this.rounded(this.value);
    this.write();
  }

  cell(value = this.value) {
    if (Number.isNaN(value)) return null;
    if (this.kind === "category") return this.levels[value] ?? "\0";
    if (!this.origin) return value;
    return new Date(Date.parse(`${this.origin}Z`) + Math.round(value * HOUR))
      .toJSON()
      ?.slice(0, -1);
  }

  typed() {
    if (this.kind === "category") return this.box.selectedIndex;
    if (this.kind !== "time") return this.box.valueAsNumber;
    return (Date.parse(`${this.box.value}Z`) - Date.parse(`${this.origin}Z`)) / HOUR;
  }

  slid() {
    const share = this.slider.value / STEPS;
    return share === 0 ? this.low : share === 1 ? this.high : this.rounded(this.at(share));
  }

  // A value that is short to read, and still within the training range.
  rounded(value) {
    const span = this.high - this.low;
    let short = +value.toPrecision(this.logarithmic ? 3 : digitsFor(value, span / 100 || 1));
    if (this.whole || this.kind === "time") short = Math.round(value);
    if (this.kind === "time" && span < STEPS) short = Math.round(value * 3600) / 3600;
    return Math.min(Math.max(short, this.low), this.high);
  }

  // The ends of the plot: the training range, widened to a value outside it.
  get ends() {
    const value = Number.isFinite(this.value) ? this.value : this.low;
    return [Math.min(this.low, value), Math.max(this.high, value)];
  }

  at(share, [low, high] = [this.low, this.high]) {
    return this.logarithmic && low > 0 ? low * (high / low) ** share : low + (high - low) * share;
  }

  share(value, [low, high] = [this.low, this.high]) {
    const scale = this.logarithmic && low > 0 ? Math.log : Number;
    return high > low ? (scale(value) - scale(low)) / (scale(high) - scale(low)) : 0.5;
  }

  get isOutside() {
    if (this.kind === "category") return this.value >= this.levels.length;
    return this.name !== settings.denominator && (this.value < this.low || this.value > this.high);
  }

  text(value) {
    const span = this.high - this.low;
    if (this.kind !== "time") return shown(value, Math.max(3, digitsFor(value, span || 1)));
    return this.cell(value)?.slice(...(span > 48 ? [0, 10] : [11, 19]));
  }

  set(value, source) {
    this.value = value;
    this.write(source);
    update();
  }

  write(source) {
    if (this.slider && source !== this.slider) this.slider.value = STEPS * this.share(this.value);
    if (source === this.box) return;
    if (this.kind === "category") this.box.selectedIndex = this.value;
    else if (Number.isNaN(this.value)) this.box.value = "";
    else
      this.box.value = this.kind === "time" ? this.cell().replace(/(:00)?\.\d+$/, "") : this.value;
  }

  positions(formula) {
    const ends = this.ends,
      own = formula.periods.filter(([name]) => name === this.name);
    const period = Math.min(...own.map(([, period]) => period));
    let count = Math.max(POINTS, (POINTS_A_TURN * (ends[1] - ends[0])) / period);
    if (this.kind === "category") count = ends[1] - ends[0] + 1;
    count = Math.min(Math.round(count), MOST_POINTS);
    const values = Array.from({ length: count }, (_, n) => this.at(n / (count - 1 || 1), ends));
    return this.kind === "category" ? values.map(Math.round) : values;
  }
}
