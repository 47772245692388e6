// Links to the report's parts.

import { link } from "page/address.js";
import { h } from "page/dom.js";
import { fileOf, placeName, sourceLine } from "page/model.js";

/**
 * Without a kernel it leads to the file alone.
 * @type {(at: MaybeLine, kernel?: Kernel) => Part}
 */
export function lineLink(at, kernel) {
  if (sourceLine(at) === undefined) return placeName(at);
  const target = { kernel: kernel?.index, tab: kernel && "source", file: fileOf(at)?.index, line: at.line };
  return link(target, { title: at.file }, placeName(at));
}

/** @param {Kernel} kernel */
export const kernelLink = kernel =>
  link({ kernel: kernel.index }, h("code.cut", { title: kernel.full_name }, kernel.name));

/** @type {(kernel: Kernel, access: Access) => Target} */
export const accessTarget = (kernel, access) => ({ kernel: kernel.index, tab: "accesses", access: access.index });
