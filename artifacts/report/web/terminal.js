// Shows output as a terminal would have left it: with its colours, and with what carriage returns
// and backspaces wrote over. Other escapes are dropped.
"use strict";

/**
 * @typedef {object} Pen
 * @property {string} ink a CSS colour, or "" for the usual one
 * @property {string} paper
 * @property {string[]} effects classes
 */
/** @typedef {{characters: string[], pens: Pen[]}} TerminalLine */

/** @type {Pen} */
const PLAIN_PEN = {ink: "", paper: "", effects: []};

/** @type {[name: string, on: number, off: number][]} */
const EFFECTS = [["bold", 1, 22], ["dim", 2, 22], ["italic", 3, 23], ["underline", 4, 24],
    ["inverse", 7, 27], ["struck", 9, 29]];

const TERMINAL_TOKEN = new RegExp([
    /\x1b\[(?<parameters>[0-?]*)[ -/]*(?<command>[@-~])?/, // a control sequence
    /\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?/, // a title, a link or another string
    /\x1b[ -/]*[0-~]?/,
    /(?<printed>[^\0-\x08\n-\x1f\x7f]+)/,
    /[^]/,
].map(({source}) => source).join("|"), "g");

/** @param {number} index of xterm's 256 */
function indexedColour(index) {
    if (index < 16)
        return `var(--colour-${index})`;
    const levels = index >= 232 ? Array(3).fill(8 + 10 * (index - 232))
        : [36, 6, 1].map((place) => [0, 95, 135, 175, 215, 255][Math.floor((index - 16) / place) % 6]);
    return `rgb(${levels})`;
}

/**
 * Takes what follows a 38 or a 48 from the list.
 * @param {number[]} codes
 */
function takeColour(codes) {
    const mode = codes.shift();
    const values = codes.splice(0, mode === 2 ? 3 : 1);
    if (values.some((value) => value > 255))
        return "";
    if (mode === 5 && values.length === 1)
        return indexedColour(values[0]);
    return mode === 2 && values.length === 3 ? `rgb(${values})` : "";
}

/**
 * Turns the forms with colons into those with semicolons.
 * @param {string} parameter
 */
function codesOf(parameter) {
    const parts = parameter.split(":").map(Number);
    if (parts[0] === 4 && parts.length > 1)
        return [parts[1] ? 4 : 24];
    if (parts[1] === 2 && parts.length > 5)
        parts.splice(2, 1); // the colour space
    return parts.slice(0, 5);
}

/**
 * @param {Pen} pen
 * @param {string} parameters of an SGR sequence
 */
function changePen(pen, parameters) {
    const codes = parameters.split(";").flatMap(codesOf);
    for (let next = codes.shift(); next !== undefined; next = codes.shift()) {
        const code = next, tens = Math.floor(code / 10), digit = code % 10;
        const part = tens === 3 || tens === 9 ? "ink" : "paper";
        if (code === 0)
            pen = PLAIN_PEN;
        else if (code === 58) // the colour of underlines
            takeColour(codes);
        else if (tens === 3 || tens === 4)
            pen = {...pen, [part]: digit < 8 ? indexedColour(digit) : digit === 8 ? takeColour(codes) : ""};
        else if ((tens === 9 || tens === 10) && digit < 8)
            pen = {...pen, [part]: indexedColour(8 + digit)};
        else {
            const before = pen.effects;
            const effects = EFFECTS.filter(([name, on, off]) =>
                code === on || (code !== off && before.includes(name)));
            pen = {...pen, effects: effects.map(([name]) => name)};
        }
    }
    return pen;
}

/**
 * @param {TerminalLine} line
 * @param {number} column
 * @param {number} mode 0 is from the column on, 1 up to it, and 2 all
 */
function eraseInLine({characters, pens}, column, mode) {
    if (mode !== 1)
        characters.splice(column);
    if (mode !== 0) {
        characters.fill(" ", 0, column + 1);
        pens.fill(PLAIN_PEN, 0, column + 1);
    }
}

/** @param {string} output */
function terminalLines(output) {
    /** @type {TerminalLine} */
    let line = {characters: [], pens: []};
    const lines = [line];
    let column = 0, pen = PLAIN_PEN;
    for (const token of output.matchAll(TERMINAL_TOKEN)) {
        const {parameters, command, printed} = token.groups || {};
        if (printed) {
            for (const character of printed) {
                line.characters[column] = character;
                line.pens[column++] = pen;
            }
        } else if (token[0] === "\n") {
            lines.push(line = {characters: [], pens: []});
            column = 0;
        } else if (token[0] === "\r" || (command === "G" && Number(parameters) <= 1))
            column = 0;
        else if (token[0] === "\b")
            column = Math.max(column - 1, 0);
        else if (command === "K")
            eraseInLine(line, column, Number(parameters));
        else if (command === "m" && /^[\d;:]*$/.test(parameters))
            pen = changePen(pen, parameters);
    }
    return line.characters.length ? lines : lines.slice(0, -1);
}

/**
 * @param {string} text
 * @param {Pen} pen
 */
function writtenWith(text, {ink, paper, effects}) {
    if (!ink && !paper && effects.length === 0)
        return text;
    const span = el("span", effects.join(" "), text);
    const isInverse = effects.includes("inverse");
    span.style.color = isInverse ? paper || "var(--paper)" : ink;
    span.style.backgroundColor = isInverse ? ink || "var(--ink)" : paper;
    return span;
}

/** @param {TerminalLine[]} lines */
function terminal(lines) {
    /** @type {Child[]} */
    const pieces = [];
    let text = "", pen = PLAIN_PEN;
    /**
     * @param {string} character
     * @param {Pen} itsPen
     */
    function add(character, itsPen) {
        if (itsPen !== pen) {
            pieces.push(writtenWith(text, pen));
            [text, pen] = ["", itsPen];
        }
        text += character;
    }
    for (const {characters, pens} of lines) {
        characters.forEach((character, column) => add(character, pens[column]));
        add("\n", PLAIN_PEN);
    }
    return el("pre", "terminal", pieces, text);
}
