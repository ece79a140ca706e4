const { log } = console;

Promise.resolve()
  .then(() => {
    process.nextTick(() => log('tick from promise'));
    log('promise 1');
  })
  .then(() => log('promise 2'))
  .then(() => log('promise 3'));
