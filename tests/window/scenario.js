// The rig's ways to register a test, for tests of the app. Where the app cannot be driven, they are skipped.

import * as rig from "../rig/scenario.js";

const skip = rig.needsLinux("a web driver for the app's web view");
const whereDrivable = (register) => (name, body) => (skip ? rig.scenario(name, body, { skip }) : register(name, body));
const inFullSuite = (register) => (name, body) => rig.isFull && register(name, body);

export const scenario = whereDrivable(rig.scenario);
export const inCmux = whereDrivable(rig.inCmux);

// Each test starts a whole desktop, so the usual suite keeps only a few that nothing cheaper can replace.
// It leaves the pages to ui/tests, and the tray's menu and the notifications to the app's unit tests.
export const fullOnly = inFullSuite(scenario);
export const fullOnlyInCmux = inFullSuite(inCmux);
