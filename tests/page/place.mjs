// The page keeps the reader's place: through links, Back and a reload.

import assert from "node:assert/strict";

const TAGS = "memory_l1_tag_requests_global";

/** @type {import("./browser.mjs").Scenarios} */
export const place = test => {
  test("the timeline keeps its zoom and its launch", "pictures#timeline", async reader => {
    await reader.press(".timeline", "ArrowRight");
    await reader.click("button", "Zoom in");
    await reader.click("button", "Zoom in");
    const shown = () => reader.texts(".timeline, .operation");
    const before = await shown();
    await reader.follow(".operation h3 a");
    await reader.back();
    assert.deepEqual(await shown(), before);
    await reader.follow(".side a", "Findings");
    await reader.follow(".side a", "Timeline");
    assert.deepEqual(await shown(), before);
    await reader.page.reload();
    assert.deepEqual(await shown(), before);
  });

  test("the source view keeps its metric and its instruction", "pictures#kernel=3&tab=source", async reader => {
    await reader.page.select("select", TAGS);
    assert.deepEqual(await reader.texts(".sass .rows .heat[title]"), ["32.8K", "32.8K"]);
    await reader.sees(".meaning", /128-byte lines that global requests touch \(counted\)/);
    await reader.click(".sass .code-row", "STG");
    const isKept = () => reader.sees(".sass [aria-selected=true]", /^32.8K.*STG/);
    await reader.follow(".inspector .brief a");
    await reader.back();
    await isKept();
    await reader.follow(".tabs a", "Summary");
    await reader.follow(".tabs a", "Source");
    await isKept();
    await reader.page.reload();
    await isKept();
  });

  test(
    "the tab and the metric stay when the kernel changes",
    `pictures#kernel=3&tab=source&metric=${TAGS}`,
    async reader => {
      await reader.follow(".side a", "shift");
      await reader.sees("h1", /shift/);
      assert.equal(await reader.page.$eval("select", select => select.value), TAGS);
      await reader.follow(".tabs a", "Memory accesses");
      await reader.follow(".side a", "flip<double>");
      await reader.sees(".tabs [aria-current]", /Memory accesses/);
    },
  );

  test("Back restores the scroll position, and what was unfolded", "pictures#kernel=0", async reader => {
    await reader.click("summary", "All metrics");
    await reader.sees("[data-name=metrics]", /inst_executed/);
    await reader.page.evaluate("scrollTo(0, document.body.scrollHeight)");
    const position = await reader.page.evaluate("scrollY");
    await reader.follow(".side a", "Timeline");
    assert.equal(await reader.page.evaluate("scrollY"), 0);
    await reader.back();
    assert.equal(await reader.page.evaluate("scrollY"), position);
  });

  test("Back restores the scroll position within the SASS", "figures#kernel=1&tab=source", async reader => {
    await reader.page.$eval(".sass", pane => (pane.scrollTop = 12_000));
    await reader.follow(".side a", "Findings");
    await reader.back();
    assert.equal(await reader.page.$eval(".sass", pane => pane.scrollTop), 12_000);
  });

  test("a reload keeps the theme", "empty", async reader => {
    const background = () => reader.page.evaluate("getComputedStyle(document.body).backgroundColor");
    const light = await background();
    await reader.click("button", "Dark theme");
    const dark = await background();
    assert.notEqual(dark, light);
    await reader.page.reload();
    assert.equal(await background(), dark);
  });

  test("a bad address says what is wrong with it", "pictures#kernel=9", async reader => {
    await reader.sees("main", /not in the report.*no kernel=9. The numbers go from 0 to 3/);
    const bad = [
      "finding=x",
      "kernel=0&tab=sauce",
      "kernel=0&tab=source&line=900",
      "kernel=0&tab=source&metric=constructor",
      "timeline&operation=7",
      "timeline&from=9&to=3",
      "comparison",
    ];
    for (const address of bad) {
      await reader.go(address);
      const part = address.split("&").at(-1);
      await reader.sees("main", new RegExp(`not in the report.*There is no ${part}`));
    }
  });
};
