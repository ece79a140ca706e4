const { log } = console;

for (const name of ['a', 'b']) {
  setImmediate(() => {
    setImmediate(() => log('next turn', name));
    queueMicrotask(() => log('microtask', name));
    process.nextTick(() => log('tick', name));
    log('immediate', name);
  });
}
