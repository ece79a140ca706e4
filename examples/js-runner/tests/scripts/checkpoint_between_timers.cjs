const { log } = console;

for (const name of ['a', 'b', 'c']) {
  setTimeout(() => {
    Promise.resolve().then(() => log('promise', name));
    process.nextTick(() => log('tick', name));
    log('timer', name);
  }, 5);
}
