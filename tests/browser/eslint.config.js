import js from '@eslint/js';
import globals from 'globals';

export default [
  js.configs.recommended,
  {
    // Specs run in Node, and hand functions to the page.
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
    // Playwright reads a fixture's needs from its first parameter, which may be empty.
    rules: { 'no-empty-pattern': ['error', { allowObjectPatternsAsParameters: true }] },
  },
];
