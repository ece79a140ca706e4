const { log } = console;

setImmediate(() => log('immediate'));
Promise.resolve().then(() => log('promise'));
queueMicrotask(() => log('microtask'));
process.nextTick(() => log('tick'));
log('main');
