import js from "@eslint/js";
import svelte from "eslint-plugin-svelte";
import globals from "globals";
import ts from "typescript-eslint";

// Paths are from the repository's root, where `npm run lint` runs this.
export default ts.config(
  { ignores: ["ui/dist"] },
  js.configs.recommended,
  { files: ["**/*.js"], languageOptions: { globals: globals.node } },
  { files: ["ui/tests/**"], languageOptions: { globals: globals.browser } },
  {
    files: ["ui/src/**/*.{ts,svelte}"],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: {
      globals: globals.browser,
      parserOptions: {
        parser: ts.parser,
        projectService: true,
        tsconfigRootDir: import.meta.dirname,
        extraFileExtensions: [".svelte"],
      },
    },
    rules: { "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }] },
  },
  svelte.configs.recommended,
  // The plain rule does not know that bindable props need `let`.
  { files: ["**/*.svelte"], rules: { "prefer-const": "off", "svelte/prefer-const": "error" } },
);
