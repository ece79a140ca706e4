const { log } = console;

require('fs').readFile(__filename, 'utf8', (error, text) => {
  setTimeout(() => log('timeout'), 0);
  setImmediate(() => log('immediate'));
  Promise.resolve().then(() => log('promise'));
  process.nextTick(() => log('tick'));
  log('read', error, text.split('\n')[0]);
});
log('main');
