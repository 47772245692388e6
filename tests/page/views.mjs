// What each view shows, and what a reader can do in it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { FILES } from "./browser.mjs";

const PAGES = [
  "pictures",
  "figures",
  "diff",
  "measured",
  "imported",
  "format1",
  "libraries",
  "tuned",
  "why",
  "sparse",
  "empty",
];

/** Runs in the page. It follows every link, and gives the markup of each view. */
async function crawl() {
  const views = new Map([["#", ""]]);
  const kinds = new Set();
  for (const hash of views.keys()) {
    location.hash = hash;
    await new Promise(resolve => addEventListener("hashchange", resolve, { once: true }));
    for (const details of document.querySelectorAll("details")) details.dispatchEvent(new Event("toggle"));
    views.set(hash, document.querySelector("main")?.innerHTML ?? "");
    for (const link of document.querySelectorAll("a[href^='#']")) {
      const target = link.getAttribute("href") ?? "";
      // One line or access of each kernel will do, and a browser limits how often the address may change.
      const kind = target.replace(/&(file|line|access)=\d+/g, "");
      if (!kinds.has(kind) && !views.has(target)) views.set(target, "");
      kinds.add(kind);
    }
  }
  return [...views];
}

/** @type {import("./browser.mjs").Scenarios} */
export const views = test => {
  test("a finding leads to its bank picture, its line and its SASS", "pictures", async reader => {
    await reader.sees("h1", /^1 error to fix and \d warnings$/);
    const card = await reader.find("article", "flip<float>");
    assert.match(await card.$eval(".added", row => row.textContent ?? ""), /T tile\[32\]\[32 \+ 1\];/);
    assert.equal(await card.$eval(".located mark", mark => mark.textContent), "tile[threadIdx.x][threadIdx.y]");
    await reader.leave(async () => (await card.$("h2 a"))?.press("Enter"));

    assert.deepEqual(await reader.texts(".panel h3"), ["As written: 32 wavefronts", "After the repair: 1 wavefront"]);
    await reader.click("button", "Next wavefront");
    assert.deepEqual(await reader.texts(".step"), [
      "Wavefront 1 of 32 serves lane 0; 31 lanes to go.",
      "Wavefront 1 of 1 serves lanes 0–31; none is left.",
    ]);
    await reader.page.keyboard.press("Enter");
    assert.deepEqual(await reader.texts("g.now text"), ["1", "1"]);
    await reader.press("input[type=range]", "End");
    await reader.sees(".step", /^Wavefront 32 of 32 serves lane 31; none is left/);
    await reader.sees(".prose pre", /__shared__ float tile/);

    await reader.follow("a", "pictures.cu:10");
    await reader.sees(".source [aria-selected=true]", /262K.*10.*part\[threadIdx.x\] = \/\* é <\/code>/);
    await reader.find(".sass .related", "LDS");
    await reader.click(".sass .code-row", "BAR.SYNC");
    await reader.sees(".source [aria-selected=true]", /__syncthreads/);
    await reader.press(".source .rows", "ArrowUp");
    await reader.find(".sass .related", "STS");
    await reader.sees("#source-1", /<\/script><script>window.injected = true<\/script><!-- <img src=.* \/\* data \*\//);
    assert.equal(await reader.page.evaluate("window.injected ?? document.images.length"), 0);
  });

  test("a repair can be taken away as a patch, as new text, or by selecting it", "pictures#finding=0", async reader => {
    await reader.page.evaluate("navigator.clipboard.writeText = async text => void (window.copied = text), 0");
    await reader.click("button", "Copy the new text");
    assert.equal(await reader.page.evaluate("window.copied"), "    __syncthreads();\n");
    await reader.follow(".side a", "Findings");
    await reader.follow("article h2 a", "Each load of tile");

    const selected = await reader.page.$eval(".snippet:has(.added) .scroll", diff => {
      getSelection()?.selectAllChildren(diff);
      return String(getSelection());
    });
    assert.deepEqual(selected.match(/.*tile\[32\].*/g), ["    __shared__ T tile[32][32 + 1];"]);

    await reader.click("button", "Copy the patch");
    const patch = String(await reader.page.evaluate("window.copied"));
    const saved = await reader.page.$eval("a[download]", link => link.href);
    assert.equal(decodeURIComponent(saved.slice(saved.indexOf(",") + 1)), patch);
    const copy = path.join(FILES, "pictures.cu");
    fs.copyFileSync(new URL("../programs/pictures.cu", import.meta.url), copy);
    execFileSync("patch", ["-p1", "--binary"], { cwd: FILES, input: patch });
    assert.equal(fs.readFileSync(copy, "utf8"), fs.readFileSync(path.join(FILES, "padded.cu"), "utf8"));
  });

  test("a race shows its two threads and the barrier between them", "pictures#finding=0", async reader => {
    assert.deepEqual(await reader.texts(".race .thread"), ["Thread 0 of block 0", "Thread 32 of block 0"]);
    await reader.sees(".race", /Write.*Missing at line 16: __syncthreads\(\);.*Read/);
  });

  test("a host race shows the copy before the host's read", "figures#host", async reader => {
    await reader.find("tr", "cudaMemcpyAsync");
    await reader.follow(".brief a", "host reads");
    await reader.sees(".race", /The GPU.*The host.*cudaMemcpyAsync.*does not wait.*early = host/);
  });

  test("a race through a pointer says that its line does not name the array", "figures", async reader => {
    await reader.find("article", "the read reaches tile by another name");
  });

  test("the timeline follows the mouse to a copy's line", "pictures#timeline", async reader => {
    const { mouse } = reader.page;
    const label = await (await reader.find(".timeline .inside", "Copy to device")).boundingBox();
    assert.ok(label);
    await mouse.click(label.x + 20, label.y + 5);
    await reader.sees(".operation", /Copy to device.*Stream 1.*524 kB/);
    await reader.click("button", "Zoom in");
    await mouse.move(1200, label.y);
    await mouse.down();
    await mouse.move(10, label.y, { steps: 3 });
    await mouse.up();
    await reader.find(".timeline .inside", "Copy to host");
    await reader.follow("a", "pictures.cu:33");
    await reader.sees(".source [aria-selected=true]", /cudaMemcpyAsync/);
  });

  test("zooming brings the chosen operation to the middle", "pictures#timeline&operation=2", async reader => {
    for (let step = 0; step < 3; step++) await reader.click("button", "Zoom in");
    const part = await reader.page.evaluate(() => {
      const [track, chosen] = [".track", ".chosen"].map(name => document.querySelector(name)?.getBoundingClientRect());
      return track && chosen ? (chosen.x + chosen.width / 2 - track.x) / track.width : NaN;
    });
    assert.ok(Math.abs(part - 0.5) < 0.02, String(part));
  });

  test("10,000 launches draw few elements, and each can be reached by keyboard", "long#timeline", async reader => {
    await reader.sees("tbody tr", /flip10,000/);
    await reader.press(".timeline", "End");
    for (let step = 0; step < 12; step++) await reader.page.keyboard.press("=");
    await reader.sees(".operation", /Start31,0\d\d\.\d+ µs/);
    await reader.find(".timeline .inside", "flip");
    assert.ok((await reader.texts("body *")).length < 500);
  });

  test(
    "both the page's search and the browser's find SASS that is not yet drawn",
    "figures#kernel=1&tab=source",
    async reader => {
      await reader.sees(".sass .chunk:last-child:not(:has(.code-row))", /POPC/);
      assert.ok(await reader.page.evaluate("window.find('POPC R')"));
      await reader.page.keyboard.type("/popc");
      await reader.leave(() => reader.page.keyboard.press("Enter"));
      assert.deepEqual(await reader.texts("main h2"), ["Source", "SASS"]);
      await reader.follow(".match a", "arithmetic");
      await reader.sees(".sass [aria-selected=true]", /POPC/);
      await reader.sees(".source [aria-selected=true]", /__popc/);
    },
  );

  test("SASS is not cut off at 1366 pixels", "pictures#kernel=0&tab=source", async reader => {
    const overflows = () => reader.page.$$eval(".sass, html", all => all.map(one => one.scrollWidth - one.clientWidth));
    assert.deepEqual(await overflows(), [0, 0]);
    await reader.follow(".side a", "scale");
    assert.deepEqual(await overflows(), [0, 0]);
  });

  test("a comparison shows what changed, down to the line", "diff", async reader => {
    await reader.sees("h1", /^2 of 4 kernels changed in counts$/);
    await reader.find("tr", "270,336 → 16,384");
    await reader.find("section", "Findings that are gone");
    assert.equal((await reader.texts(".chart .earlier")).length, 4);
    await reader.follow("td a", "padded.cu:10");
    await reader.sees(".source [aria-selected=true]", /8.19K.*tile\[threadIdx.x\]/);
  });

  test("library calls are listed with their lines", "libraries", async reader => {
    await reader.follow("main a", "calls of libraries");
    assert.deepEqual(await reader.texts("tbody tr"), [
      "cublasSgemm64x32x16, f32a.cu:239 µs",
      "layer_normPyTorch200 ns",
    ]);
  });

  test("a tuning opens on its variants", "tuned", async reader => {
    await reader.sees("h1", /^The best variant is TILE=16$/);
    await reader.sees("tbody", /^164 µs1×.*reference86 µs1.5×identical99does not build<b>too much<\/b> shared memory$/);
  });

  test("the answer of why is a tree, and claims nothing about errors", "why", async reader => {
    assert.deepEqual(await reader.texts(".card > .value > .inputs > .value > summary"), ["in[2] = 3", "in[3] = 4"]);
    await reader.sees(".value .value", /Copied from the host.*sum \+= in\[i\].*seed\[0\]/);
    assert.deepEqual(await reader.texts(".side a"), ["Why this value"]);
  });

  test(
    "a measured run has both timelines, and its figures beside the simulated ones",
    "measured#timeline",
    async reader => {
      assert.deepEqual(await reader.texts(".tabs a"), ["Measured", "Modelled"]);
      await reader.find("tr", "19.8 µs");
      await reader.go("kernel=1");
      await reader.find("tr", "1,081,3441,081,344they agree");
    },
  );

  test("an imported profile says that it is measured", "imported#kernel=1", async reader => {
    await reader.sees(".top", /on a real NVIDIA H100/);
    await reader.sees(".tiles", /Time \(measured\).*Shared wavefronts \(measured\)1,081,344/);
  });

  test("Fortran and Python are highlighted by their own rules", "languages#file=0", async reader => {
    assert.deepEqual(await reader.texts(".source :is(.keyword, .comment)"), ["REAL", "! it's", "end"]);
    await reader.go("file=1");
    assert.deepEqual(await reader.texts(".source :is(.keyword, .string)"), ["def", '"""a', 'if"""', "return"]);
  });

  test("a report of the first release opens whole", "format1", async reader => {
    await reader.sees("main", /races with[^]*__syncthreads[^]*32 passes[^]*\[32 \+ 1\][^]*without freeing/);
    await reader.go("kernel=0&tab=source");
    assert.equal((await reader.texts(".sass .code-row")).length, 20);
    assert.equal((await reader.texts(".source .code-row")).length, 13);
  });

  for (const name of PAGES) {
    test(`every view of ${name} is whole`, `${name}#search`, async reader => {
      for (const [hash, view] of await reader.page.evaluate(crawl)) {
        assert.match(view, /<h1/, hash);
        const flaw = /.{0,80}(undefined|\bnull\b|NaN|Infinity|∞|\[object|not in the report).{0,40}/;
        assert.equal(view.match(flaw)?.[0], undefined, hash);
      }
    });
  }
};
