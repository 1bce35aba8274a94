import usual from './playwright.config.js';

export default { ...usual, testMatch: '*.bench.js', workers: 1 };
