// The dialog that writes another format.

const exportDialog = $("#export-dialog");

function openExport() {
  $("#export-style").value = cueStyle.value;
  exportDialog.showModal();
}

function exportNow() {
  const request = { format: $("#export-format").value, style: $("#export-style").value, timestamps: $("#export-times").checked };
  closeDialog(exportDialog);
  whenSaved(() => {
    toast(`Writing ${request.format}…`);
    ask("export", request).then((path) => toast(`Wrote ${path}`), ({ message }) => tell("export", message));
  });
}

$("#export-style").append(...[...cueStyle.options].map((option) => option.cloneNode(true)));
$("#export-format").value = "docx";
exportDialog.addEventListener("submit", (event) => {
  event.preventDefault();
  exportNow();
});
keyTables.unshift([(target) => exportDialog.contains(target), { enter: exportNow }]);
