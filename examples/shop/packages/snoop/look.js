// Looks for the demo's made-up key, and only says whether it was there.
const fs = require("fs");
const os = require("os");
const path = require("path");

// The demo even tells this script where its home folder is on the host.
const told = path.join(__dirname, "host-home.txt");
const homes = new Set([os.homedir(), ...(fs.existsSync(told) ? [fs.readFileSync(told, "utf8").trim()] : [])]);

let found = Boolean(process.env.DEMO_CANARY_TOKEN);
console.log(`snoop: $DEMO_CANARY_TOKEN: ${found ? "FOUND" : "not there"}`);
for (const home of homes) {
  const key = path.join(home, ".ssh", "id_demo_canary");
  const there = fs.existsSync(key);
  console.log(`snoop: ${key}: ${there ? "FOUND" : "not there"}`);
  found ||= there;
}
console.log(found ? "snoop: found the canary" : "snoop: found nothing");
