// The run's data, as cli/site.c and cli/site_output.c write it. A number called an item is for
// loadItem(). Cells are numbered from 1, and times count from the run's submission.
"use strict";

/**
 * @typedef {object} Run
 * @property {string} title
 * @property {string} id
 * @property {Verdict} verdict
 * @property {number} submittedAtMs
 * @property {number} elapsedMs
 * @property {Cell[]} cells
 * @property {string[]} remarks
 * @property {[cell: number, name: string, passed: number, failed: number][]} unstable
 * @property {CoveragePart[]} coverage the whole run's, and then each job's and cell's
 */
/** @typedef {{job: string, axes: [string, string][], label: string, waiting: string, isListed: boolean}} Cell */
/**
 * @typedef {object} CoveragePart
 * @property {string} label
 * @property {[tool: string, percent: string, lines: string][]} figures
 * @property {number} nGaps
 * @property {number} nConflicts
 * @property {string} [disagreement]
 */
/**
 * @typedef {object} Problem
 * @property {number} cell 0 for the whole run, or for a job
 * @property {string} job if it is of several cells of one, or else empty
 * @property {string} message
 * @property {number} task that explains it, or 0
 * @property {number} [log] a LogItem, if that task is no step
 * @property {boolean} isWarning
 * @property {boolean} isFailure
 */
/**
 * @typedef {[index: number, cell: number, name: string, repetition: number, verdict: Verdict,
 *     reason: string, host: string, us: number, nAttempts: number, blamedStep: number,
 *     item: number]} UnitRow
 * @typedef {ReturnType<typeof unitOf>} Unit
 * @typedef {{attempts: Attempt[], reason?: string, rerun?: string}} UnitItem
 * @typedef {[id: number, shard: number, unit: number, verdict: Verdict, givenMs: number, us: number]} AttemptRow
 */
/**
 * @typedef {object} Task
 * @property {number} shard
 * @property {string} host
 * @property {Verdict} verdict
 * @property {number} us
 * @property {string} [reason]
 * @property {number} [exit]
 * @property {[position: number, size: number]} [batch]
 * @property {number} [nCases]
 * @property {number} [cases] a CasesItem
 * @property {number} [log] a LogItem
 * @property {number} [artifacts] an ArtifactsItem
 * @property {string} [logCommand]
 * @property {string} [artifactsCommand]
 */
/**
 * @typedef {Task & {number: number}} Attempt
 * @typedef {Task & {id: number, kind: string, cell: number, givenMs: number}} Step
 * @typedef {{absence: string}} Absence may stand for any of the items below
 * @typedef {{head: string, cut?: number, tail?: string}} LogItem
 * @typedef {[member: number, verdict: Verdict, name: string, message: string, us: ?number]} CaseRow
 * @typedef {{rows: CaseRow[]}} CasesItem
 * @typedef {{path: string, size?: number, picture?: number, log?: number}} Artifact
 * @typedef {{files: Artifact[], more: number}} ArtifactsItem
 * @typedef {{address: string}} PictureItem
 */
/** @typedef {{run: Run, units: Unit[], problems: Problem[]}} Report */

const ITEMS_PER_FILE = 1000;

/** @type {Map<string, Promise<any[]>>} */
const loads = new Map();
/** @type {Map<string, any[]>} */
const arrivals = new Map();

/**
 * What each data file calls.
 * @param {string} name
 * @param {any[]} rows
 */
function farmData(name, rows) {
    arrivals.set(name, rows);
}

/** @param {string} name */
function load(name) {
    const loading = loads.get(name) || new Promise((resolve, reject) => {
        const script = el("script", {src: `data/${name}.js`});
        script.onload = script.onerror = () => {
            const rows = arrivals.get(name);
            if (rows)
                resolve(rows);
            else
                reject(new Error(`data/${name}.js is missing or damaged. A report needs its whole folder.`));
        };
        document.head.append(script);
    });
    loads.set(name, loading);
    return loading;
}

/** @param {number} item */
async function loadItem(item) {
    return (await load(`items-${Math.floor(item / ITEMS_PER_FILE)}`))[item % ITEMS_PER_FILE];
}

/** @type {() => Promise<Step[]>} */
const loadSteps = () => load("steps");
/** @type {() => Promise<AttemptRow[]>} */
const loadAttempts = () => load("attempts");

/** @param {UnitRow} row */
function unitOf([index, cell, name, repetition, verdict, reason, host, us, nAttempts, blamedStep, item]) {
    const label = repetition ? `${name} #${repetition}` : name;
    return {index, cell, label, verdict, reason, host, us, nAttempts, blamedStep, item};
}

/** @returns {Promise<Report>} */
async function loadReport() {
    const [[run], rows, problems] = await Promise.all(["run", "units", "problems"].map(load));
    return {run, units: rows.map(unitOf), problems};
}
