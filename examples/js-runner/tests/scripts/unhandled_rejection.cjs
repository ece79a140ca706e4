const { log } = console;

Promise.resolve().then(() => {
  const rejected = Promise.reject(new Error('handled by a tick'));
  process.nextTick(() => rejected.catch((error) => log(error.message)));
});
setImmediate(() => {
  Promise.reject(new Error('unhandled'));
  queueMicrotask(() => log('the checkpoint finishes'));
});
setImmediate(() => log('never'));
