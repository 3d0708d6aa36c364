// The cells of each job as a grid: its last axis across, and the others down.
"use strict";

/** @typedef {Cell & {index: number, units: Unit[], problems: Problem[]}} GridCell */

/**
 * @param {GridCell} cell
 * @param {string} [title]
 */
function tile({index, label, units, problems, waiting, isListed}, title) {
    const counts = countVerdicts(units);
    if (problems.length > 0)
        counts.push({verdict: problems.some((each) => each.isFailure) ? "fail" : "error",
            text: counted(problems.length, "problem")});
    if (!isListed)
        counts.push({verdict: "unfinished", text: "not listed"});
    counts.sort((a, b) => rankOf(a.verdict) - rankOf(b.verdict));
    return el("a", {class: `tile ${counts.length ? counts[0].verdict : "empty"}`,
        href: address("units", {cell: String(index)}), title: waiting ? `${label}: ${waiting}` : label},
    title !== undefined && el("strong", "name", title),
    counts.length ? counts.map(({verdict, text}) => badge(verdict, text)) : "no units");
}

/** @param {GridCell[]} cells of one job, with two axes or more */
function grid(cells) {
    const names = cells[0].axes.map(([name]) => name), last = names.length - 1;
    const columns = [...new Set(cells.map(({axes}) => axes[last][1]))];
    const rows = [...groupBy(cells, ({axes}) => JSON.stringify(axes.slice(0, last))).values()];
    const head = el("tr", "", names.slice(0, last).map((name) => el("th", "", name)),
        columns.map((value) => el("th", {scope: "col"}, `${names[last]}=`, el("strong", "name", value))));
    const body = el("tbody", "");
    const more = paged(body, rows, 100, (row) => el("tr", "",
        row[0].axes.slice(0, last).map(([, value]) => el("th", {scope: "row"}, el("strong", "name", value))),
        columns.map((value) => {
            const cell = row.find(({axes}) => axes[last][1] === value);
            return el("td", "", cell ? tile(cell) : el("small", "", "not in this run"));
        })));
    return [el("div", "scroll", el("table", "grid", el("thead", "", head), body)), more];
}

/** @param {GridCell[]} cells of one job */
function jobSection(cells) {
    const [{job, axes}] = cells;
    return el("section", "", el("h3", "", el("a", {class: "name", href: address("units", {job})}, job)),
        axes.length > 1 ? grid(cells) : el("div", "tiles", cells.map((cell) => tile(cell, cell.axes[0].join("=")))));
}

/** @param {Report} report */
function matrixView({run, units, problems}) {
    const unitsOf = groupBy(units, ({cell}) => cell);
    const problemsOf = groupBy(problems.filter(({isWarning}) => !isWarning), ({cell, job}) => cell || job);
    const cells = run.cells.map((cell, i) =>
        ({...cell, index: i + 1, units: unitsOf.get(i + 1) || [],
            problems: [...problemsOf.get(i + 1) || [], ...problemsOf.get(cell.job) || []]}));
    const jobs = groupBy(cells.filter(({axes}) => axes.length > 0), ({job}) => job);
    return [
        el("h2", "", "Matrix"),
        el("div", "tiles", cells.filter(({axes}) => axes.length === 0).map((cell) => tile(cell, cell.job))),
        ...[...jobs.values()].map(jobSection),
    ];
}
