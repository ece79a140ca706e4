const { log } = console;

setTimeout(() => {
  setTimeout(() => log('inner timeout'), 0);
  setImmediate(() => log('immediate'));
  log('outer timeout');
}, 1);
