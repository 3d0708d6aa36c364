// What each host did, and when. The coordinator knows when it handed a task out and how long the
// task took, and a shard runs its tasks one after another; the starts follow from that.
"use strict";

/**
 * @typedef {object} Span
 * @property {number} id
 * @property {number} shard
 * @property {string} kind
 * @property {number} unit 0 for a step
 * @property {Verdict} verdict
 * @property {number} start
 * @property {number} end
 */
/** @typedef {{host: string, cell: number, spans: Span[], start: number, end: number}} Shard */
/** @typedef {{from: number, to: number}} Period */

const MAX_BARS = 4000;
const TICKS = 4;

/**
 * @param {Span[]} spans of one shard, each as if it had started when it was handed out
 * @param {number} now
 */
function putInSequence(spans, now) {
    spans.sort((a, b) => Number(a.kind === "teardown") - Number(b.kind === "teardown") || a.id - b.id);
    const running = spans.findIndex(({verdict}) => verdict === "unfinished");
    const begun = running < 0 ? spans : spans.slice(0, running + Number(spans[running].kind !== "teardown"));
    let clock = 0;
    return begun.map((span) => {
        const start = Math.max(clock, span.start);
        clock = span.verdict === "unfinished" ? Math.max(start, now) : start + span.end - span.start;
        return {...span, start, end: clock};
    });
}

/**
 * @param {Run} run
 * @returns {Promise<Shard[]>} in the order of their starts
 */
async function loadShards(run) {
    const [steps, attempts] = await Promise.all([loadSteps(), loadAttempts()]);
    const spansOf = groupBy([
        ...steps.map(({id, shard, kind, verdict, givenMs, us}) =>
            ({id, shard, kind, unit: 0, verdict, start: givenMs, end: givenMs + us / 1000})),
        ...attempts.map(([id, shard, unit, verdict, givenMs, us]) =>
            ({id, shard, kind: "unit", unit, verdict, start: givenMs, end: givenMs + us / 1000})),
    ], ({shard}) => shard);
    return steps.filter(({kind}) => kind === "setup").map(({shard, host, cell}) => {
        const spans = putInSequence(spansOf.get(shard) || [], run.elapsedMs);
        return {host, cell, spans, start: spans[0].start, end: spans[spans.length - 1].end};
    }).sort((a, b) => a.start - b.start);
}

/**
 * Shards that do not overlap share a lane.
 * @param {Shard[]} shards
 */
function intoLanes(shards) {
    /** @type {Shard[][]} */
    const lanes = [];
    for (const shard of shards) {
        const lane = lanes.find((each) => each[each.length - 1].end <= shard.start);
        if (lane)
            lane.push(shard);
        else
            lanes.push([shard]);
    }
    return lanes;
}

/**
 * Neighbours that are too short to see become one bar.
 * @param {Span[]} spans
 * @param {number} grainMs
 */
function intoBars(spans, grainMs) {
    /** @type {Span[][]} */
    const bars = [];
    for (const span of spans) {
        const bar = bars[bars.length - 1];
        if (bar && span.end - bar[0].start < grainMs)
            bar.push(span);
        else
            bars.push([span]);
    }
    return bars;
}

/** @param {Period} period */
const periodAddress = ({from, to}) => address("timeline", {from: from.toFixed(2), to: to.toFixed(2)});

/**
 * @param {HTMLElement} element
 * @param {{start: number, end: number}} extent
 * @param {Period} period
 */
function placed(element, {start, end}, {from, to}) {
    const left = Math.max(start, from), right = Math.min(end, to);
    element.style.left = `${100 * (left - from) / (to - from)}%`;
    element.style.width = `${100 * (right - left) / (to - from)}%`;
    return element;
}

/**
 * A bar of one task leads to it, and a bar of several to a closer look.
 * @param {Span[]} spans
 * @param {(span: Span) => string[]} nameOf gives its own name and its cell's
 * @param {Period} period
 */
function barOf(spans, nameOf, period) {
    const [first] = spans, {start} = first, {end} = spans[spans.length - 1];
    const counts = countVerdicts(spans), {verdict} = counts[0];
    const isOne = spans.length === 1, margin = Math.max(end - start, 0.1) / 10;
    const title = isOne ? `${nameOf(first).join(" · ")}: ${verdict}`
        : `${spans.length} tasks: ${counts.map(({text}) => text).join(", ")}`;
    const href = !isOne ? periodAddress({from: Math.max(start - margin, 0), to: end + margin})
        : first.unit ? `#u${first.unit}` : `#t${first.id}`;
    const hasPassed = (/** @type {Span} */ span) => span.verdict === "pass";
    const isStep = spans.every(({unit}) => !unit);
    const sign = verdict === "pass" ? "" : `${VERDICTS[verdict].sign} `;
    const isRoomy = isOne && (end - start) * 30 > period.to - period.from;
    const bar = el("a", {class: `bar ${verdict}`, href, title: `${title}, ${durationText(end - start)}`},
        sign, isRoomy && nameOf(first)[0]);
    bar.classList.toggle("step", isStep);
    bar.classList.toggle("mostly-passed", !isStep && 2 * spans.filter(hasPassed).length > spans.length);
    return placed(bar, {start, end}, period);
}

/**
 * @param {Period} period
 * @param {number} wholeMs
 */
function periodControls({from, to}, wholeMs) {
    const length = to - from;
    /** @type {[string, number, number][]} */
    const moves = [["Closer", length / 4, -length / 4], ["Wider", -length / 2, length / 2],
        ["← Earlier", -length / 2, -length / 2], ["Later →", length / 2, length / 2], ["All", -wholeMs, wholeMs]];
    const ticks = Array.from({length: TICKS + 1}, (_, i) => el("span", "",
        from > 0 && i > 0 ? `+${durationText(length * i / TICKS)}` : durationText(from + length * i / TICKS)));
    return [el("p", "moves", moves.map(([text, byFrom, byTo]) => {
        const size = Math.min(length + byTo - byFrom, wholeMs);
        const start = Math.min(Math.max(from + byFrom, 0), wholeMs - size);
        const href = periodAddress({from: start, to: start + size});
        return el("a", {id: `move-${text.replace(/\W/g, "")}`, href}, text);
    })), el("div", "ticks muted", ticks)];
}

/**
 * @param {Report} report
 * @param {URLSearchParams} settings
 */
async function timelineView({run, units}, settings) {
    const shards = await loadShards(run);
    if (shards.length === 0)
        return el("p", "muted", "No host has worked on this run.");
    const wholeMs = shards.reduce((latest, {end}) => Math.max(latest, end), Math.max(run.elapsedMs, 1));
    const from = Number(settings.get("from")) || 0, to = Number(settings.get("to"));
    const period = to > from ? {from, to} : {from: 0, to: wholeMs};
    const isInPeriod = (/** @type {Span | Shard} */ {start, end}) => end >= period.from && start <= period.to;

    const hosts = [...groupBy(shards, ({host}) => host)].sort(([a], [b]) => a.localeCompare(b, "en", {numeric: true}))
        .map(([host, own]) => ({host, own, lanes: intoLanes(own)}));
    const nLanes = hosts.reduce((sum, {lanes}) => sum + lanes.length, 0);
    const grainMs = (period.to - period.from) / Math.min(Math.max(MAX_BARS / nLanes, 10), 120);
    const labels = new Map(units.map(({index, label}) => [index, label]));
    const cells = new Map(shards.map(({spans, cell}) => [spans[0].shard, run.cells[cell - 1].label]));
    /** @param {Span} span */
    const nameOf = ({unit, kind, shard}) => [labels.get(unit) || kind, cells.get(shard) || ""];

    /** @param {Shard[]} lane */
    function laneOf(lane) {
        const shown = lane.filter(isInPeriod);
        const wide = shown.filter(({start, end}) => end - start >= grainMs);
        const bars = intoBars(shown.flatMap(({spans}) => spans.filter(isInPeriod)), grainMs);
        return el("div", "lane",
            wide.map((shard) => placed(el("span", "shard name", run.cells[shard.cell - 1].label), shard, period)),
            bars.map((bar) => barOf(bar, nameOf, period)));
    }

    return [
        el("h2", "", "Timeline"),
        el("p", "muted", "Each line under a cell's name is a shard. Striped bars are its setup, listing and " +
            "teardown. A bar leads to its log, or, if it stands for several short tasks, to a closer look."),
        el("div", "ruler", periodControls(period, wholeMs)),
        ...hosts.map(({host, own, lanes}) => {
            const spans = own.flatMap((shard) => shard.spans);
            const busyMs = spans.reduce((sum, {start, end}) => sum + end - start, 0);
            const facts = [counted(own.length, "shard"), counted(spans.filter(({unit}) => unit).length, "attempt"),
                `${durationText(busyMs)} of work`];
            return el("section", "host", el("h3", "name", host, " ", el("small", "", facts.join(" · "))),
                lanes.map(laneOf));
        }),
    ];
}
