const { log } = console;

let runs = 0;
const first = setTimeout(() => {
  log('refreshed', ++runs);
  if (runs === 1) first.refresh();
}, 300);
setTimeout(() => log('overtakes'), 300);
setTimeout(() => first.refresh(), 50);
