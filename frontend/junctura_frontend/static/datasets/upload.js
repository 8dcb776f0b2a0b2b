// Choosing, dropping and uploading files.

import { put } from "../core/api.js";
import { errorBox, fill, guarded, h, link, messageOf } from "../core/dom.js";
import { counted } from "../core/format.js";
import { filePicker } from "../core/forms.js";

/** @typedef {{path: string, file: Blob}} Upload */

const PARALLEL_UPLOADS = 4;
const MAX_FAILURES_LISTED = 10;

/** A dataset's id, once for each batch that is still being sent to it. @type {string[]} */
const uploading = [];
addEventListener("beforeunload", (event) => uploading.length > 0 && event.preventDefault());

/** @param {string} datasetId */
export const isUploading = (datasetId) => uploading.includes(datasetId);

/** @param {string} path */
export const encodePath = (path) => path.split("/").map(encodeURIComponent).join("/");

/** @param {string} datasetId @param {string} path @param {Blob} file */
export const uploadFile = (datasetId, path, file) => put(`/datasets/${datasetId}/files/${encodePath(path)}`, file);

/** The folder's name, or the first file's. @param {Upload[]} files */
export function datasetNameFor(files) {
  const [top] = files[0].path.split("/");
  const isOne = files.every(({ path }) => path.split("/")[0] === top);
  return (isOne ? top : `${top} and ${files.length - 1} more`).slice(0, 200);
}

/**
 * @param {Child} prompt
 * @param {(files: Upload[]) => Dataset | Promise<Dataset>} datasetFor Gives the dataset to upload to.
 * @param {(dataset: Dataset) => unknown} onuploaded
 */
export function dropZone(prompt, datasetFor, onuploaded) {
  const [zone, status, errors] = [h("div.drop"), h("div", { role: "status" }), errorBox()];

  /** @param {Upload[]} files */
  async function upload(files) {
    if (files.length === 0) throw new Error("There are no files in that.");
    const dataset = await datasetFor(files);
    const failures = await uploadAll(dataset.id, files, (sent) => {
      const bar = h("progress", { "aria-label": "Sent", max: files.length, value: sent || null });
      fill(status, bar, `Sent ${sent.toLocaleString()} of ${counted(files.length, "file")}`);
    });
    fill(status);
    if (failures.length === 0) return zone.isConnected && onuploaded(dataset);
    const message = `${counted(failures.length, "file")} not stored:\n${failures.slice(0, MAX_FAILURES_LISTED).join("\n")}`;
    // The user may have gone elsewhere meanwhile, and must still hear of it.
    if (!zone.isConnected) alert(`${dataset.name}: ${message}`);
    fill(status, link(`#/datasets/${dataset.id}`, "Go on without them"));
    throw new Error(message);
  }
  const onpick = guarded(errors, (/** @type {File[]} */ files) =>
    upload(files.map((file) => ({ path: file.webkitRelativePath || file.name, file }))),
  );
  const ondrop = guarded(errors, async (/** @type {DragEvent} */ event) => upload(await droppedFiles(event)));

  zone.addEventListener("drop", ondrop);
  for (const type of ["dragover", "dragleave", "drop"]) {
    zone.addEventListener(type, () => zone.classList.toggle("dragging", type === "dragover"));
  }
  const pickers = [
    filePicker("Choose files", { multiple: true }, onpick),
    filePicker("Choose a folder", { webkitdirectory: true }, onpick),
  ];
  return [fill(zone, prompt, h("div.row", pickers), status), errors];
}

/**
 * Gives a message for each file that failed.
 * @param {string} datasetId @param {Upload[]} files @param {(sent: number) => void} onprogress
 */
async function uploadAll(datasetId, files, onprogress) {
  const queue = files.values();
  /** @type {string[]} */
  const failures = [];
  let sent = 0;
  async function drainQueue() {
    for (const { path, file } of queue) {
      await uploadFile(datasetId, path, file).catch((error) => failures.push(`${path}: ${messageOf(error)}`));
      onprogress(++sent);
    }
  }
  uploading.push(datasetId);
  onprogress(0);
  await Promise.all(Array.from({ length: PARALLEL_UPLOADS }, drainQueue));
  uploading.splice(uploading.indexOf(datasetId), 1);
  return failures;
}

/** @param {DragEvent} event */
async function droppedFiles({ dataTransfer }) {
  const items = [...(dataTransfer?.items ?? [])].filter((item) => item.kind === "file");
  const found = items.map(async (item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    if (entry) return filesUnder(entry);
    return file ? [{ path: file.name, file }] : [];
  });
  return (await Promise.all(found)).flat();
}

/** @param {FileSystemEntry} entry @returns {Promise<Upload[]>} */
async function filesUnder(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) =>
      /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject),
    );
    return [{ path: entry.fullPath.slice(1), file }];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const found = [];
  for (;;) {
    /** A folder is listed in batches, ending with an empty one. @type {FileSystemEntry[]} */
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (batch.length === 0) return found.flat();
    found.push(...(await Promise.all(batch.map(filesUnder))));
  }
}
