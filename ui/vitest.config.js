import { svelte } from "@sveltejs/vite-plugin-svelte";
import { svelteTesting } from "@testing-library/svelte/vite";
import { defineConfig } from "vitest/config";

export default defineConfig({
  plugins: [svelte(), svelteTesting({ autoCleanup: false })],
  // The window's icon is outside this folder.
  server: { fs: { allow: [".."] } },
  test: {
    environment: "happy-dom",
    // Loading the DOM and Svelte takes longer than the tests, so all files share them. `startApp` resets the state.
    isolate: false,
    maxWorkers: 1,
    pool: "threads",
    testTimeout: 30_000,
  },
});
