const { log } = console;

let [ticks, promises] = [0, 0];
setImmediate(() => log('immediate after', ticks, promises));
const tick = () => ++ticks < 5000 && process.nextTick(tick);
const promise = () => {
  if (promises === 0) log('first promise after', ticks);
  if (++promises < 5000) Promise.resolve().then(promise);
};
Promise.resolve().then(promise);
tick();
