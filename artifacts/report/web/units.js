// All the units, with a search and filters that the address keeps.
"use strict";

const UNITS_PER_PAGE = 100;
/** @type {[string, string][]} */
const UNIT_COLUMNS = [["Verdict", "narrow"], ["Unit", ""], ["Cell", "wide"], ["Host", "wide"], ["Time", "number"]];

/** @type {Map<string, (a: Unit, b: Unit) => number>} */
const ORDERS = new Map([
    ["", (a, b) => rankOf(a.verdict) - rankOf(b.verdict)],
    ["slowest", (a, b) => b.us - a.us],
    ["listed", (a, b) => a.index - b.index],
]);

/**
 * Each word of the search must be somewhere in a unit's name, reason or host.
 * @param {Report} report
 * @param {Record<string, string>} filter
 */
function findUnits({run, units}, {q, verdict, job, cell, order}) {
    const words = q.toLowerCase().split(/\s+/).filter(Boolean);
    /** @param {Unit} unit */
    function hasWords({label, reason, host}) {
        const text = `${label}\n${reason}\n${host}`.toLowerCase();
        return words.every((word) => text.includes(word));
    }
    return units.filter((unit) => (!verdict || unit.verdict === verdict) &&
        (!cell || unit.cell === Number(cell)) && (!job || run.cells[unit.cell - 1].job === job) &&
        (words.length === 0 || hasWords(unit))).sort(ORDERS.get(order));
}

/**
 * @param {Run} run
 * @param {Unit} unit
 */
function unitLine(run, {index, cell, label, verdict, reason, host, us}) {
    return el("tr", "", el("td", "", badge(verdict)),
        el("td", "name", el("a", {href: `#u${index}`}, label),
            el("div", "unless-wide muted", run.cells[cell - 1].label), reason && el("div", "muted", reason)),
        el("td", "wide name muted", run.cells[cell - 1].label), el("td", "wide muted", host),
        el("td", "number", host && durationText(us / 1000)));
}

/**
 * @param {string} name
 * @param {string[][]} options each a value and its text
 */
function choice(name, options) {
    return el("select", {name, "aria-label": name}, options.map(([value, text]) =>
        Object.assign(el("option", "", text), {value})));
}

/**
 * @param {Report} report
 * @param {URLSearchParams} settings
 */
function unitsView(report, settings) {
    const {run, units} = report;
    const jobs = [...new Set(run.cells.map(({job}) => job))];
    const verdicts = WORST_FIRST.filter((verdict) => verdict !== "busy");
    const controls = [
        el("input", {name: "q", type: "search", placeholder: "Search names, reasons and hosts",
            "aria-label": "search"}),
        choice("verdict", [["", "Any verdict"], ...verdicts.map((verdict) => [verdict, verdict])]),
        choice("job", [["", "Any job"], ...jobs.map((job) => [job, job])]),
        choice("cell", [["", "Any cell"], ...run.cells.map(({label}, i) => [String(i + 1), label])]),
        choice("order", [["", "Worst first"], ["slowest", "Slowest first"], ["listed", "As listed"]]),
    ];
    const tally = el("p", {class: "muted", role: "status"}), results = el("div", "");

    function show() {
        const filter = Object.fromEntries(controls.map(({name, value}) => [name, value]));
        const found = findUnits(report, filter), body = el("tbody", "");
        const more = paged(body, found, UNITS_PER_PAGE, (unit) => unitLine(run, unit));
        fill(tally, `${numeral(found.length)} of ${counted(units.length, "unit")}`);
        fill(results, table(UNIT_COLUMNS, body), more);
        return filter;
    }

    for (const control of controls) {
        control.value = settings.get(control.name) || "";
        control.addEventListener(control.name === "q" ? "input" : "change",
            () => history.replaceState(null, "", address("units", show())));
    }
    show();
    return [el("div", {class: "filters", role: "search"}, controls), tally, results];
}
