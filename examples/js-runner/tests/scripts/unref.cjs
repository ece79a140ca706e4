const { log } = console;

setInterval(() => log('never'), 60000).unref();
setTimeout(() => log('runs while another holds the loop'), 1).unref();
const last = setTimeout(() => log('held again'), 50).unref();
log(last.hasRef(), last.ref().hasRef());
new Promise(() => {}).then(() => log('never'));
