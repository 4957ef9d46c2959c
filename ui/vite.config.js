import { svelte } from "@sveltejs/vite-plugin-svelte";
import { defineConfig } from "vite";

// Nothing is inlined, because the content security policy allows no data URLs.
export default defineConfig({ plugins: [svelte()], build: { assetsInlineLimit: 0 } });
