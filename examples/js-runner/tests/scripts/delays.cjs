const { log } = console;

for (const delay of [1, 0, -5, NaN, undefined, '1']) setTimeout(log, delay, 'delay', delay);
setTimeout(log, 600, 'long');
setTimeout(log, 200, 'short');
try {
  setTimeout('code');
} catch (error) {
  log(error.name);
}
