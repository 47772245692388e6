// Figures agree with each other, and each says what it is a share of.

import assert from "node:assert/strict";

const NANOSECONDS = { ns: 1, µs: 1e3, ms: 1e6 };

/** @param {string} text */
const percentages = text => [...text.matchAll(/(\d+)%/g)].map(match => Number(match[1]));

/** @type {import("./browser.mjs").Scenarios} */
export const figures = test => {
  for (const name of ["pictures", "format1", "imported"]) {
    test(`in ${name}, a gain's time and its share agree with the kernel's time`, name, async reader => {
      const gains = await reader.texts(".gain");
      const timed = gains.flatMap(gain => [
        ...gain.matchAll(/([\d.]+) (.s), (\d+)% of the kernel's time \(([\d.]+) (.s)\)/g),
      ]);
      assert.ok(timed.length > 0, String(gains));
      for (const [gain, saved, savedUnit, share, whole, wholeUnit] of timed) {
        const expected = (100 * +saved * NANOSECONDS[savedUnit]) / (+whole * NANOSECONDS[wholeUnit]);
        assert.ok(Math.abs(expected - +share) <= 1, gain);
      }
    });
  }

  test("the lines to blame add up to no more than their reason, in every view", "pictures#kernel=0", async reader => {
    const stalls = await reader.page.$$eval(".stall", all =>
      all.map(stall => [...stall.querySelectorAll("summary, .blamed")].map(part => part.textContent ?? "")),
    );
    assert.ok(stalls.length > 2);
    for (const [reason, ...lines] of stalls) {
      const blamed = lines.reduce((sum, line) => sum + percentages(line)[0], 0);
      // Each is rounded.
      assert.ok(blamed <= percentages(reason)[0] + 1, `${reason} ${lines}`);
    }
    const cause = stalls.find(([reason]) => reason.startsWith("short_scoreboard"))?.[1] ?? "";
    assert.match(cause, /from pictures.cu:10/);
    await reader.go("kernel=0&tab=source&line=10");
    await reader.sees(".inspector", new RegExp(`of the kernel's stalls: .*${percentages(cause)[0]}% short_scoreboard`));
  });

  test(
    "an average is told apart from the one request that is pictured",
    "figures#kernel=0&tab=accesses",
    async reader => {
      await reader.sees(".average", /768 requests take 5 wavefronts on average.*most wasteful.*takes 8 wavefronts/);
      await reader.page.select("select", "1");
      await reader.sees(".panel h3", /^As written: 2 wavefronts$/);
      await reader.follow(".tabs a", "Summary");
      await reader.follow(".brief a", "load of words");
      await reader.sees(".average", /averages over all the requests.*takes 8 wavefronts/);
    },
  );

  for (const name of ["pictures", "figures"]) {
    test(`every picture in ${name} has as many wavefronts or sectors as were counted`, name, async reader => {
      const { kernels, drawings } = JSON.parse((await reader.texts("#data"))[0]);
      const patterns = kernels.flatMap(kernel => kernel.accesses).flatMap(access => access.patterns);
      assert.ok(patterns.length > 10);
      for (const { drawing, cost } of patterns) {
        const { rows, sector_columns: hasSectors } = drawings[drawing];
        assert.equal((hasSectors ? rows.flatMap(row => row.sectors) : rows).length, cost);
      }
    });
  }

  test(
    "all kernels are on one roofline, under their totals and above their shapes",
    "figures#kernels",
    async reader => {
      assert.match((await reader.texts("tbody tr")).join("\n"), /^mixed2.*4,6083× ideal.*3,072ideal/m);
      await reader.find("tr", "All kernels6");
      assert.equal((await reader.texts(".chart .numbered")).length, 5);
      await reader.find("tr", "mixed642561");
      await reader.find("tr", "mixed322561");
    },
  );

  test("a kernel with no DRAM traffic stands apart from the axis of intensity", "figures#kernel=1", async reader => {
    await reader.find("section", "With no DRAM traffic, it is under the FP32 roof");
    const chart = await reader.find(".chart", "per byte of DRAM traffic");
    const isApart = await chart.evaluate(svg => {
      const axisEnd = Math.max(...[...svg.querySelectorAll(".axis")].map(axis => axis.getBoundingClientRect().right));
      return (svg.querySelector(".point")?.getBoundingClientRect().left ?? 0) > axisEnd;
    });
    assert.ok(isApart);
  });

  test("the occupancy plots give their values", "pictures#kernel=3", async reader => {
    const registers = await reader.find(".chart", "Registers per thread");
    const text = await registers.evaluate(svg => svg.textContent ?? "");
    assert.match(text, /Up to 40 registers: 75%, which is 48 warps.*now: \d+ registers, 100%/);
    await reader.click("summary", "The values of every step");
    await reader.sees("[data-name=occupancy]", /registers.*3264100%404875%/);
  });

  test("every metric is explained", "pictures#kernel=0", async reader => {
    await reader.click("summary", "All metrics");
    await reader.sees("[data-name=metrics]", /inst_executed204,800countedWarp instructions run/);
    const { metrics } = JSON.parse((await reader.texts("#data"))[0]);
    assert.deepEqual(
      Object.keys(metrics).filter(name => metrics[name].meaning.startsWith("Imported")),
      [],
    );
  });
};
