import { appendFileSync, globSync, readFileSync } from "node:fs";
import * as esbuild from "esbuild";

const outputDirectory = "../xi_widgets/widgets/static";

const options = {
  entryPoints: ["src/loader.ts", "src/runtime.tsx", "src/standalone.ts"],
  outdir: outputDirectory,
  bundle: true,
  minify: true,
  metafile: true,
  format: "esm",
  loader: { ".css": "text" },
} satisfies esbuild.BuildOptions;

/** Return the licence texts of the packages in `inputs`, which must ship with the bundle. */
function collectLicenseNotices(inputs: string[]) {
  const packageDirectories = inputs.flatMap(
    (path) => path.match(/.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? [],
  );
  const files = globSync(
    [...new Set(packageDirectories)].map((directory) => `${directory}/LICENSE*`),
  ).sort();
  const texts = new Set(files.map((file) => readFileSync(file, "utf8").replaceAll("*/", "")));
  return `/*!\n${[...texts].join("\n\n")}*/\n`;
}

if (process.argv.includes("--watch")) {
  await (await esbuild.context({ ...options, logLevel: "info" })).watch();
} else {
  const { metafile } = await esbuild.build(options);
  appendFileSync(
    `${outputDirectory}/runtime.js`,
    collectLicenseNotices(Object.keys(metafile.inputs)),
  );
}
