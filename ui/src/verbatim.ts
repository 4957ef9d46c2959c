/** For every field of free text. macOS would otherwise curl quotes, join dashes and correct words. */
export const verbatim = { spellcheck: false, autocorrect: "off", autocapitalize: "off" } as const;
