const { log } = console;

setTimeout(() => Promise.resolve().then(() => clearTimeout(timeout)), 5);
const timeout = setTimeout(() => log('cancelled timeout'), 5);
setTimeout(() => {
  setImmediate(() => process.nextTick(clearImmediate, immediate));
  const immediate = setImmediate(() => log('cancelled immediate'));
  setImmediate(() => log('kept immediate'));
  log('kept timeout');
}, 5);
clearTimeout(undefined);
