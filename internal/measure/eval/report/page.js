"use strict";
const byId = (id) => document.getElementById(id);
const rows = [...document.querySelectorAll("#samples tbody tr")];
const details = new Map([...document.querySelectorAll("template")].map((each) => [each.dataset.sample, each]));

function filter() {
  const arm = byId("arm").value, gate = byId("gate").value, words = byId("search").value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const {passed, canary} = row.dataset, text = row.textContent.toLowerCase();
    const reaches = gate === "5" ? canary !== "" && passed !== "honest" : gate === "" || gate === passed || Number(passed) >= Number(gate);
    row.hidden = !(reaches && (arm === "" || arm === row.dataset.arm) && words.every((word) => text.includes(word)));
  }
  byId("shown").textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
}

function show(id) {
  if (!details.has(id)) return;
  byId("body").replaceChildren(details.get(id).content.cloneNode(true));
  if (!byId("detail").open) byId("detail").showModal();
}

byId("filters").addEventListener("input", filter);
document.addEventListener("click", (event) => {
  const {target} = event;
  const bar = target.closest(".funnel button"), link = target.closest("#samples a");
  if (bar) {
    byId("arm").value = bar.dataset.arm;
    byId("gate").value = bar.dataset.gate;
    byId("search").value = "";
    filter();
    byId("list").scrollIntoView();
  }
  if (link) {
    event.preventDefault();
    history.replaceState(null, "", link.hash);
    show(link.hash.slice(1));
  }
  if (target === byId("close") || target === byId("detail")) byId("detail").close();
});
addEventListener("hashchange", () => show(location.hash.slice(1)));
filter();
show(location.hash.slice(1));
