const { log } = console;

let count = 0;
const interval = setInterval((name) => {
  const run = ++count;
  if (run === 3) clearInterval(interval);
  setImmediate(() => log('immediate', run));
  process.nextTick(() => log('tick', run));
  log(name, run);
}, 2, 'interval');
