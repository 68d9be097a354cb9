// Rewrites 1,000 files in dist, each with new contents. With "babel" it compiles them first.
const fs = require("fs");
const compile = process.argv[2] === "babel" ? (code) => require("@babel/core").transformSync(code, { configFile: false }).code : (code) => code;
const names = fs.readdirSync("node_modules/lodash").filter((name) => name.endsWith(".js") && !/^(core|lodash)\b/.test(name));
const sources = [...names, ...fs.readdirSync("node_modules/lodash/fp").map((name) => "fp/" + name)].slice(0, 1000);
fs.mkdirSync("dist/fp", { recursive: true });
for (const name of sources) {
  fs.writeFileSync("dist/" + name, `// ${Date.now()}\n` + compile(fs.readFileSync("node_modules/lodash/" + name, "utf8")));
}
console.log(sources.length);
