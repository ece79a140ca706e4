const { log } = console;

const { readFile } = require('node:fs/promises');
(async () => {
  await readFile('no such file').catch((error) => log(error.code));
  log((await readFile(__filename, 'utf8')).includes('awaited'));
  setTimeout(() => log('timeout'));
  setImmediate(() => log('immediate'));
  process.nextTick(() => log('tick'));
  queueMicrotask(() => log('microtask'));
})();
