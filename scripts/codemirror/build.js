// Builds the console's copy of CodeMirror, and the licences of what is in it: `npm ci && npm run build`.
import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const VENDOR = "../../services/gateway/hookline_gateway/console/static/vendor";

const { metafile } = await build({
  entryPoints: ["exports.js"],
  outfile: `${VENDOR}/codemirror.min.js`,
  bundle: true,
  minify: true,
  format: "iife",
  globalName: "CodeMirror",
  footer: { js: "globalThis.CodeMirror = CodeMirror;" }, // the page loads it as a module, whose names are its own
  target: "es2022",
  banner: { js: "// CodeMirror 6, built by scripts/codemirror. Versions and licences: codemirror-LICENSES.txt" },
  metafile: true,
});

const folders = Object.keys(metafile.inputs).flatMap((file) => file.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []);
const licences = [...new Set(folders)].sort().map((folder) => {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  return `==== ${name} ${version} ====\n\n${readFileSync(`${folder}/LICENSE`, "utf8").trim()}\n`;
});
writeFileSync(`${VENDOR}/codemirror-LICENSES.txt`, licences.join("\n"));
