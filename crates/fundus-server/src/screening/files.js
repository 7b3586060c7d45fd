/** From a drop or a dialogue to a list of named files. */

/** @typedef {{name: string, file: File}} Named */

/**
 * What was given: files chosen one by one, and everything inside folders.
 * @typedef {{chosen: Named[], inFolders: Named[]}} Given
 */

/**
 * @param {HTMLInputElement} input
 * @returns {Given}
 */
export function picked(input) {
  const files = [...(input.files ?? [])].map((file) => ({ name: file.webkitRelativePath || file.name, file }));
  return input.webkitdirectory ? { chosen: [], inFolders: files } : { chosen: files, inFolders: [] };
}

/**
 * @param {DataTransfer} transfer
 * @returns {Promise<Given>}
 */
export async function dropped(transfer) {
  /** @type {Given} */
  const given = { chosen: [], inFolders: [] };
  // The items are gone after the first wait.
  const items = [...transfer.items].map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
  for (const { entry, file } of items) {
    if (entry?.isDirectory) await walk(entry, given.inFolders);
    else if (file) given.chosen.push({ name: file.name, file });
  }
  return given;
}

/**
 * @param {FileSystemEntry} entry
 * @param {Named[]} found
 */
async function walk(entry, found) {
  if (entry.isFile) {
    const file = await new Promise((give, fail) => /** @type {FileSystemFileEntry} */ (entry).file(give, fail));
    found.push({ name: entry.fullPath.slice(1), file });
    return;
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  // A folder's entries come a hundred at a time.
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const entries = await new Promise((give, fail) => reader.readEntries(give, fail));
    if (entries.length === 0) return;
    for (const inside of entries) await walk(inside, found);
  }
}

/**
 * A file's first bytes, by which the server tells a photograph that has no ending.
 * @param {File} file
 * @param {number} length
 * @returns {Promise<number[] | null>} `null` if the file cannot be read
 */
export function start(file, length) {
  const bytes = file.slice(0, length).arrayBuffer();
  return bytes.then((buffer) => [...new Uint8Array(buffer)]).catch(() => null);
}
