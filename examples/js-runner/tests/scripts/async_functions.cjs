const { log } = console;

async function inner() {
  log('inner');
}
async function outer() {
  log('outer starts');
  await inner();
  log('outer resumes');
  await new Promise((resolve) => process.nextTick(resolve));
  log('after tick');
  await new Promise(setImmediate);
  log('after immediate');
  return Promise.resolve('result');
}
outer().then(log);
Promise.resolve().then(() => log('then 1')).then(() => log('then 2')).then(() => log('then 3'));
log('main');
