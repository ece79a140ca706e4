const { log } = console;

setImmediate(() => {
  process.nextTick(() => log('never'));
  log('throwing');
  throw new Error('uncaught');
});
setImmediate(() => log('never'));
