// Load a scan of chr21 in igv.js, served on loopback, and fail unless its tracks draw at every zoom.
// Usage: node check.js FOLDER, which holds chr21.fa, its .fai, CTCF.bw, CTCF.bed and peaks.bed.
import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import httpServer from "http-server";
import { chromium } from "playwright-core";

const folder = process.argv[2];
const rows = (name) => readFileSync(join(folder, name), "utf8").trim().split("\n").map((line) => line.split("\t"));

const [first, last] = [45_500_001, 46_000_000]; // the example's stretch
const edge = Number(rows("CTCF.bed").find((row) => Number(row[1]) > first && row[4] > 500)[1]);
const views = {
  locus: `chr21:${first}-${last}`,
  bases: `chr21:${edge - 20}-${edge + 80}`,
  chromosome: "chr21",
};
const BLUE = [0, 114, 178];
const FEATURES = { displayMode: "COLLAPSED", height: 50, margin: 32, visibilityWindow: -1 };
const tracks = [
  { name: "tfscan: CTCF probability", url: "CTCF.bw", min: 0, max: 1, height: 130, windowFunction: "max" },
  { name: "tfscan: sites", url: "CTCF.bed", ...FEATURES },
].map((track) => ({ ...track, color: `rgb(${BLUE})`, altColor: `rgb(${BLUE})` }));
const peaks = { name: "ChIP-seq peaks", url: "peaks.bed", ...FEATURES, color: "#d55e00" };

const { server } = httpServer.createServer({ root: folder });
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const origin = `http://127.0.0.1:${server.address().port}/`;
const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() });
let failures = 0;
for (const [name, locus] of Object.entries(views)) {
  const page = await browser.newPage({ viewport: { width: 1300, height: 500 }, deviceScaleFactor: 1.5 });
  await page.route("**", (route) => (route.request().url().startsWith(origin) ? route.continue() : route.abort()));
  await page.goto(origin);
  await page.setContent("<div id='view'></div>");
  await page.addScriptTag({ path: createRequire(import.meta.url).resolve("igv/dist/igv.min.js") });
  const inked = await page.evaluate(
    async ([config, colour]) => {
      const view = await igv.createBrowser(document.getElementById("view"), config);
      await view.updateViews();
      return view.trackViews
        .filter(({ track }) => track.name?.startsWith("tfscan"))
        .map(({ viewports: [{ canvas }] }) => {
          const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
          return data.filter((_, at) => at % 4 === 0 && colour.every((level, part) => data[at + part] === level)).length;
        });
    },
    [
      {
        loadDefaultGenomes: false,
        reference: { id: "hg19", fastaURL: "chr21.fa", indexURL: "chr21.fa.fai" },
        locus,
        showNavigation: false,
        showIdeogram: false,
        tracks: [...tracks, peaks],
      },
      BLUE,
    ],
  );
  await page.locator("#view").screenshot({ path: join(folder, `${name}.png`) });
  const draws = inked.length === tracks.length && inked.every((pixels) => pixels > 100);
  console.log(`${draws ? "ok  " : "FAIL"} ${locus}: ${inked.join(" and ")} pixels in the track and the sites`);
  failures += !draws;
}
await browser.close();
server.close();
process.exit(failures ? 1 : 0);
