// Opens the pages under test, which are in the folder that FILES names.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

export const FILES = process.env.FILES ?? "";
/** A common laptop's. */
const SCREEN = { width: 1366, height: 768 };
/** In milliseconds. It only ends a test that would otherwise hang. */
const PATIENCE = 60_000;

/** @type {(names: string[], debianPackage: string) => string} */
function executable(names, debianPackage) {
  const folders = (process.env.PATH ?? "").split(":");
  const found = names.flatMap(name => folders.map(folder => path.join(folder, name))).find(fs.existsSync);
  assert.ok(found, `this test needs a browser: \`sudo apt install ${debianPackage}\``);
  return found;
}

export const BROWSERS = {
  Chromium: () =>
    puppeteer.launch({
      executablePath: executable(
        ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"],
        "chromium-headless-shell",
      ),
      // Its sandbox does not start in a container.
      args: ["--no-sandbox", "--disable-gpu", "--disable-quic"],
      defaultViewport: SCREEN,
      timeout: PATIENCE,
    }),
  Firefox: () =>
    puppeteer.launch({
      browser: "firefox",
      executablePath: executable(["firefox-esr", "firefox"], "firefox-esr"),
      defaultViewport: SCREEN,
      timeout: PATIENCE,
    }),
};

/** What a reader does with a page. */
export class Reader {
  /** @param {import("puppeteer-core").Page} page */
  constructor(page) {
    this.page = page;
  }

  /** @param {string} selector */
  texts(selector) {
    return this.page.$$eval(selector, elements => elements.map(element => element.textContent ?? ""));
  }

  /**
   * Waits until the first match of the selector has such a text.
   * @param {string} selector
   * @param {RegExp} pattern
   */
  async sees(selector, pattern) {
    const matches = (selector, source) => new RegExp(source).test(document.querySelector(selector)?.textContent ?? "");
    await this.page.waitForFunction(matches, { polling: 20 }, selector, pattern.source).catch(() => {});
    assert.match((await this.texts(selector))[0] ?? `no ${selector}`, pattern);
  }

  /**
   * The first match of the selector that has the text in it.
   * @param {string} selector
   */
  async find(selector, text = "") {
    const index = (await this.texts(selector)).findIndex(own => own.includes(text));
    assert.ok(index >= 0, `no ${selector} has "${text}"`);
    return (await this.page.$$(selector))[index];
  }

  /** @param {string} selector */
  async click(selector, text = "") {
    await (await this.find(selector, text)).click();
  }

  /**
   * @param {string} selector
   * @param {import("puppeteer-core").KeyInput} key
   */
  async press(selector, key) {
    await this.page.focus(selector);
    await this.page.keyboard.press(key);
  }

  /**
   * Does something that changes the view, and waits for the new one.
   * @param {() => Promise<unknown>} action
   */
  async leave(action) {
    await this.page.evaluate("window.oldHeading = document.querySelector('h1'), 0");
    await action();
    await this.page.waitForFunction("!window.oldHeading.isConnected", { polling: 20 });
  }

  /** @param {string} selector */
  follow(selector, text = "") {
    return this.leave(() => this.click(selector, text));
  }

  /** @param {string} hash */
  go(hash) {
    return this.leave(() => this.page.evaluate(hash => void (location.hash = hash), hash));
  }

  back() {
    return this.leave(() => this.page.evaluate("history.back()"));
  }

  /**
   * Waits until the address has caught up with what was chosen.
   * @param {RegExp} pattern
   */
  async isAt(pattern) {
    await this.page.waitForFunction(source => new RegExp(source).test(location.hash), { polling: 20 }, pattern.source);
  }
}

/**
 * One tab serves all of a browser's tests, as a new one is slow to start. It gives the function that runs a test, which
 * fails on anything in the console, and on any request that leaves the file.
 * @param {import("puppeteer-core").Browser} browser
 */
export async function openTab(browser) {
  const page = await browser.newPage();
  page.setDefaultTimeout(PATIENCE);
  let url = "";
  let visits = 0;
  const problems = [];
  page.on("console", message => problems.push(message.text()));
  page.on("pageerror", error => problems.push(String(error)));
  page.on("request", request => {
    const target = request.url().split("#")[0];
    if (target !== url && !target.startsWith("data:")) problems.push(target);
  });
  /** @type {(name: string, steps: (reader: Reader) => Promise<void>) => Promise<void>} */
  return async (name, steps) => {
    const [file, hash] = name.split("#");
    // The query makes the browser load the file anew.
    url = `${pathToFileURL(path.join(FILES, file + ".html"))}?${visits++}`;
    try {
      await page.goto(hash ? `${url}#${hash}` : url);
      await steps(new Reader(page));
    } finally {
      assert.deepEqual(problems.splice(0), []);
    }
  };
}

/**
 * Declares tests. `page` is a file's name without its ending, and perhaps an address within it.
 * @typedef {(test: (title: string, page: string, steps: (reader: Reader) => Promise<void>) => void) => void} Scenarios
 */
