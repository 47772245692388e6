// Runs every scenario in each browser.

import { after, before, describe, test } from "node:test";
import { BROWSERS, openTab } from "./browser.mjs";
import { figures } from "./figures.mjs";
import { place } from "./place.mjs";
import { views } from "./views.mjs";

for (const [name, launch] of Object.entries(BROWSERS)) {
  describe(name, () => {
    /** @type {import("puppeteer-core").Browser} */
    let browser;
    /** @type {Awaited<ReturnType<typeof openTab>>} */
    let visit;
    before(async () => {
      browser = await launch();
      visit = await openTab(browser);
    });
    after(() => browser?.close());
    for (const scenarios of [views, place, figures]) {
      scenarios((title, page, steps) => void test(title, () => visit(page, steps)));
    }
  });
}
