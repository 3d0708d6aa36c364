// On a page of annotated source: steps from one stretch of missed lines to the next.
"use strict";

(() => {
    /** @type {Element[]} */
    const starts = [];
    let stretch = "";
    for (const row of document.querySelectorAll(".source tr[class]")) {
        if (row.className === "partial" || (row.className === "missed" && stretch !== "missed"))
            starts.push(row);
        stretch = row.className;
    }

    const place = /** @type {HTMLElement} */ (document.getElementById("place"));
    place.textContent = starts.length ? "" : "Nothing was missed.";

    /** @param {string} id such as "L12" */
    const lineOf = (id) => Number(id.slice(1)) || 0;

    /** @param {1 | -1} direction */
    function step(direction) {
        if (starts.length === 0)
            return;
        const current = lineOf(location.hash.slice(1));
        const rows = direction > 0 ? starts : starts.slice().reverse();
        const row = rows.find(({id}) => (lineOf(id) - current) * direction > 0) || rows[0];
        location.replace(`#${row.id}`);
        place.textContent = `${starts.indexOf(row) + 1} of ${starts.length}`;
    }

    for (const [id, key, direction] of /** @type {const} */ ([["next", "n", 1], ["previous", "p", -1]])) {
        const button = /** @type {HTMLButtonElement} */ (document.getElementById(id));
        button.disabled = starts.length === 0;
        button.addEventListener("click", () => {
            step(direction);
            button.focus({preventScroll: true});
        });
        addEventListener("keydown", (event) => {
            if (event.key === key && !event.ctrlKey && !event.metaKey && !event.altKey)
                step(direction);
        });
    }
})();
