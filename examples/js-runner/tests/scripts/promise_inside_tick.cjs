const { log } = console;

process.nextTick(() => {
  Promise.resolve().then(() => {
    log('promise from tick');
    process.nextTick(() => log('last tick'));
  });
  process.nextTick(() => log('nested tick'));
  log('tick 1');
});
process.nextTick(() => log('tick 2'));
