// Inside each crate, imports run one way. Between crates, Cargo sees to that.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";

import { root } from "../rig/world.js";

const CRATES = ["cycle/src", "system/src", "mux/src", "agent/src", "store/src", "engine/src", "cli", "app"];
const IS_FOR_TESTS = /(^|\/)(tests|fuzz|\w*samples)(\.rs$|\/)/;

/** Each module's code without comments and tests, by its path, such as `run::arm`. The crate's root is "". */
function modulesOf(crate) {
  const folder = path.join(root, "src-tauri", crate);
  const files = fs.readdirSync(folder, { recursive: true });
  const entries = files
    .filter((file) => file.endsWith(".rs") && !IS_FOR_TESTS.test(file))
    .map((file) => {
      const [code] = fs.readFileSync(path.join(folder, file), "utf8").split(/#\[cfg\(test\)\]\n.*mod tests \{/);
      const name = file.replace(/(^|\/)(mod|lib|main)\.rs$|\.rs$/, "").replaceAll("/", "::");
      return [name, code.replace(/^\s*\/\/.*$/gm, "")];
    });
  return new Map(entries);
}

/** `a::{b, c::d}` becomes `a::b` and `a::c::d`. */
function expand(tree) {
  const innermost = tree.match(/([\w:]*)\{([^{}]*)\}/);
  if (!innermost) return tree.match(/[\w:]+/g);
  const [group, prefix, items] = innermost;
  return expand(tree.replace(group, (items.match(/[\w:]+/g) ?? []).map((item) => prefix + item).join(", ")));
}

const parts = (name) => name.split("::").filter(Boolean);

/** The module that defines what `written` names, as seen from the module `from`. Follows `pub use`. */
function resolve(modules, from, written) {
  let here = parts(from);
  for (const part of parts(written)) {
    const child = [...here, part];
    if (part === "crate") here = [];
    else if (part === "super") here.pop();
    else if (modules.has(child.join("::"))) here = child;
    else if (part !== "self") {
      const reexports = [...modules.get(here.join("::")).matchAll(/^pub\S* use ([^;]+);/gm)];
      const source = reexports.flatMap(([, tree]) => expand(tree)).find((name) => name.endsWith(`::${part}`));
      return source ? resolve(modules, here.join("::"), source) : here;
    }
  }
  return here;
}

/** Pairs of sibling modules, of which the first uses the second. A folder uses whatever its files use. */
function usesAmongSiblings(modules) {
  const uses = [];
  for (const [name, code] of modules) {
    const from = parts(name);
    const paths = code.match(/(?<![\w$])(crate|super)::[\w:]*(\{[^;]*\})?/g) ?? [];
    for (const to of paths.flatMap(expand).map((written) => resolve(modules, name, written))) {
      const depth = from.findIndex((part, index) => part !== to[index]);
      if (depth >= 0 && depth < to.length) uses.push([from, to].map((side) => side.slice(0, depth + 1).join("::")));
    }
  }
  return uses;
}

/** The modules that use themselves by way of others. */
function inCircles(modules) {
  const uses = usesAmongSiblings(modules);
  const reachableFrom = (start) => {
    const reached = new Set(uses.filter(([from]) => from === start).map(([, to]) => to));
    for (const name of reached) uses.filter(([from]) => from === name).forEach(([, to]) => reached.add(to));
    return reached;
  };
  return [...modules.keys()].filter((name) => reachableFrom(name).has(name));
}

test("a circle is found through a folder, a group and a re-export", () => {
  const planted = new Map([
    ["", "pub use c::Thing;"],
    ["a", ""],
    ["a::inner", "use crate::{b::{self, Other}};"],
    ["b", "fn run() { crate::Thing::new() }"],
    ["c", "use super::a::inner::Item;"],
    ["d", "use crate::a;"],
  ]);
  assert.deepEqual(inCircles(planted), ["a", "b", "c"]);
});

for (const crate of CRATES) {
  test(`no modules of ${crate} use each other in a circle`, () => assert.deepEqual(inCircles(modulesOf(crate)), []));
}

test("each layer of the engine uses only the layers below it", () => {
  const layers = ["fleet", "run", "hosts", "service", "api"];
  const uses = usesAmongSiblings(modulesOf("engine/src")).filter((pair) => pair.every((it) => layers.includes(it)));
  assert.ok(uses.length > 0);
  assert.deepEqual(
    uses.filter(([from, to]) => layers.indexOf(from) < layers.indexOf(to)),
    [],
  );
});

test("the state machine, the store and the engine name no agent and no multiplexer", () => {
  const modules = ["cycle/src", "store/src", "engine/src"].flatMap((crate) => [...modulesOf(crate)]);
  assert.deepEqual(
    modules.filter(([, code]) => /claude|[ct]mux/i.test(code)).map(([name]) => name),
    [],
  );
});
